/* What the primitives on scalars need in CUDA. */
#include <stdint.h>

/* The same code serves signed and unsigned types, and a schedule may compute what it does not use. */
#ifdef __NVCC__
#pragma nv_diag_suppress unsigned_compare_with_zero, declared_but_not_referenced, set_but_not_used
#endif

#define INLINE static __device__ __forceinline__ __attribute__((unused))
#define FAIL_KERNEL *status = 1
#define OPAQUE(x)

typedef int32_t idx;
typedef uint32_t unsigned_idx;

/* These are never fused with a later sum, which would change the result. */
INLINE float rounded_product(float x, float y) { return __fmul_rn(x, y); }
INLINE double rounded_product(double x, double y) { return __dmul_rn(x, y); }

/* A quad is aligned to 16 bytes. The caller's inputs and outputs need not be. */
INLINE void load_quad(const float *p, float &x, float &y, float &z, float &w) {
  const float4 quad = *(const float4 *)p;
  x = quad.x, y = quad.y, z = quad.z, w = quad.w;
}
INLINE void store_quad(float *p, float x, float y, float z, float w) { *(float4 *)p = make_float4(x, y, z, w); }
INLINE void load_four(const float *p, float &x, float &y, float &z, float &w) { x = p[0], y = p[1], z = p[2], w = p[3]; }
INLINE void store_four(float *p, float x, float y, float z, float w) { p[0] = x, p[1] = y, p[2] = z, p[3] = w; }

