/* A model compiled by regraft: the order of its steps, and the functions of @name@.h.
   The Makefile has the compiler's flags. */
#include "@name@.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "-ffast-math and its parts would change the results"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif

#define FAIL(code, message) do { static const regraft_error error = {REGRAFT_##code, message, ""}; return &error; } while (0)
#define TRY(attempt) do { const regraft_error *const error = (attempt); if (error) return error; } while (0)
#define ALIGNMENT 64

