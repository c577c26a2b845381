/* A model compiled by regraft: its kernels, the order of its steps, and the functions of @name@.h.
   The Makefile has the compiler's flags. With REGRAFT_NO_THREADS, it needs only libc and libm. */
#include "@name@.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif
#ifndef REGRAFT_NO_THREADS
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#endif

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "-ffast-math and its parts would change the results"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif

#define DRIVER_LINKAGE static
