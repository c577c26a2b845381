/* What the primitives on scalars need on a CPU. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))
#define FAIL_KERNEL return 1

typedef int64_t idx;
typedef uint64_t unsigned_idx;

/* Hides where a value came from. A product is then not fused with a later sum, which would change the result. */
#if defined(__x86_64__)
#define OPAQUE(x) __asm__("" : "+v"(x))
#elif defined(__aarch64__)
#define OPAQUE(x) __asm__("" : "+w"(x))
#else
#define OPAQUE(x) __asm__("" : "+m"(x))
#endif
#define rounded_product(x, y) ({ __typeof__(x) product = (x) * (y); OPAQUE(product); product; })

/* Kernels take subnormal numbers for zero, as TensorFlow's do: arithmetic on them is many times slower.
   The mode belongs to the thread, so the caller's is put back. */
#if defined(__x86_64__)
#define FLUSH_SUBNORMALS 0x8040
INLINE uint64_t float_mode(void) { uint32_t mode; __asm__ volatile("stmxcsr %0" : "=m"(mode)); return mode; }
INLINE void set_float_mode(uint32_t mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#elif defined(__aarch64__)
#define FLUSH_SUBNORMALS (1 << 24)
INLINE uint64_t float_mode(void) { uint64_t mode; __asm__ volatile("mrs %0, fpcr" : "=r"(mode)); return mode; }
INLINE void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#define FLUSH_SUBNORMALS 0
INLINE uint64_t float_mode(void) { return 0; }
INLINE void set_float_mode(uint64_t mode) {}
#endif

#define prefetch(base, index) __builtin_prefetch((const void *)((uintptr_t)(base) + (index) * sizeof *(base)), 0, 2)
