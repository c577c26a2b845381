/* With REGRAFT_NO_THREADS, it needs only libc and libm. */
#ifndef REGRAFT_NO_THREADS
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#endif

#define DRIVER_LINKAGE static
