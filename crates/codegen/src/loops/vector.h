/* The primitives on vectors of LANES floats, in the vector types of GCC and Clang.
   Any width builds for any machine; the built-ins are only shortcuts. */
typedef f32 vec __attribute__((vector_size(4 * LANES)));
typedef i32 mask __attribute__((vector_size(4 * LANES)));
typedef u32 bits __attribute__((vector_size(4 * LANES)));
typedef f32 unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef f32 quad __attribute__((vector_size(16)));
typedef f32 unaligned_quad __attribute__((vector_size(16), aligned(4), may_alias));

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif
#if LANES == 16 && defined(__AVX512F__)
#define WITH_AVX512
#elif LANES == 8 && defined(__AVX__)
#define WITH_AVX
#elif LANES != 4
#define SPLIT_VECTORS
#endif

#define TEN(r) r "0", r "1", r "2", r "3", r "4", r "5", r "6", r "7", r "8", r "9"
#if defined(__AVX512F__)
#define VECTOR_REGISTERS TEN("xmm"), TEN("xmm1"), TEN("xmm2"), "xmm30", "xmm31",
#elif defined(__x86_64__)
#define VECTOR_REGISTERS TEN("xmm"), "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
#elif defined(__aarch64__)
#define VECTOR_REGISTERS TEN("v"), TEN("v1"), TEN("v2"), "v30", "v31",
#else
#define VECTOR_REGISTERS
#endif
INLINE void free_registers(void) { __asm__ volatile("" ::: VECTOR_REGISTERS "memory"); }

INLINE vec held(vec x) {
#ifdef SPLIT_VECTORS
  __asm__("" : "+m"(x));
#else
  OPAQUE(x);
#endif
  return x;
}

#define EACH_LANE(count) for (int lane = 0; lane < (count); lane++)

INLINE vec splat_vec(f32 x) { return x - (vec){0}; }
INLINE mask splat_mask(flag x) { return -(i32)x + (mask){0}; }
INLINE vec select_vec(mask m, vec x, vec y) { return (vec)((m & (mask)x) | (~m & (mask)y)); }
INLINE vec mask_to_vec(mask m) { return (vec)(m & (mask)splat_vec(1)); }

INLINE mask first_lanes(i64 count) {
  static const union { i32 all[16]; mask lanes; } positions = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
  return positions.lanes < (i32)count;
}

static __attribute__((noinline, unused)) void copy_lanes(f32 *to, i64 to_stride, const f32 *from, i64 stride, i64 count) {
  EACH_LANE(count) to[lane * to_stride] = from[lane * stride];
}

INLINE vec load_vec(const f32 *p) { return *(const unaligned_vec *)p; }
INLINE void store_vec(f32 *p, vec x) { *(unaligned_vec *)p = x; }
INLINE vec load_strided_vec(const f32 *p, i64 stride, i64 count) {
  vec x = {0};
  if (count < LANES) {
    f32 lanes[LANES] = {0};
    copy_lanes(lanes, 1, p, stride, count);
    return load_vec(lanes);
  }
  _Pragma("GCC unroll 16") EACH_LANE(LANES) x[lane] = p[lane * stride];
  return x;
}
INLINE void store_strided_vec(f32 *p, i64 stride, i64 count, vec x) {
  f32 lanes[LANES];
  store_vec(lanes, x);
  copy_lanes(p, stride, lanes, 1, count);
}
INLINE mask load_strided_mask(const flag *p, i64 stride, i64 count) {
  mask m = {0};
  EACH_LANE(count) m[lane] = -(i32)p[lane * stride];
  return m;
}
INLINE void store_strided_mask(flag *p, i64 stride, i64 count, mask m) { EACH_LANE(count) p[lane * stride] = m[lane] & 1; }

#if defined(WITH_AVX512) && __has_builtin(__builtin_ia32_loadups512_mask)
INLINE vec load_first(const f32 *p, i64 count) { return __builtin_ia32_loadups512_mask(p, (vec){0}, (1u << count) - 1); }
INLINE void store_first(f32 *p, i64 count, vec x) { __builtin_ia32_storeups512_mask(p, x, (1u << count) - 1); }
#elif defined(WITH_AVX) && __has_builtin(__builtin_ia32_maskloadps256)
INLINE vec load_first(const f32 *p, i64 count) { return __builtin_ia32_maskloadps256((const vec *)p, first_lanes(count)); }
/* A masked store takes some processors tens of cycles. */
INLINE void store_first(f32 *p, i64 count, vec x) {
  if (!__builtin_constant_p(count)) return __builtin_ia32_maskstoreps256((vec *)p, first_lanes(count), x);
  if (count >= 4) *(unaligned_quad *)p = (quad){x[0], x[1], x[2], x[3]};
  _Pragma("GCC unroll 4") for (int lane = count >= 4 ? 4 : 0; lane < count; lane++) p[lane] = x[lane];
}
#else
INLINE vec load_first(const f32 *p, i64 count) { return load_strided_vec(p, 1, count); }
INLINE void store_first(f32 *p, i64 count, vec x) { store_strided_vec(p, 1, count, x); }
#endif

/* Copies four rows of four floats, as columns. */
#if __has_builtin(__builtin_shufflevector)
#define PICK(x, y, a, b, c, d) __builtin_shufflevector(x, y, a, b, c, d)
#else
#define PICK(x, y, a, b, c, d) __builtin_shuffle(x, y, (i32 __attribute__((vector_size(16)))){a, b, c, d})
#endif
INLINE void transpose_square(f32 *to, i64 to_stride, const f32 *from, i64 stride) {
#define ROW(row) (quad) * (const unaligned_quad *)(from + row * stride)
  const quad a = PICK(ROW(0), ROW(1), 0, 4, 1, 5), b = PICK(ROW(2), ROW(3), 0, 4, 1, 5);
  const quad c = PICK(ROW(0), ROW(1), 2, 6, 3, 7), d = PICK(ROW(2), ROW(3), 2, 6, 3, 7);
#undef ROW
  *(unaligned_quad *)to = PICK(a, b, 0, 1, 4, 5);
  *(unaligned_quad *)(to + to_stride) = PICK(a, b, 2, 3, 6, 7);
  *(unaligned_quad *)(to + 2 * to_stride) = PICK(c, d, 0, 1, 4, 5);
  *(unaligned_quad *)(to + 3 * to_stride) = PICK(c, d, 2, 3, 6, 7);
}

INLINE mask equal_vec(vec x, vec y) { return x == y; }
INLINE mask notequal_vec(vec x, vec y) { return x != y; }
INLINE mask less_vec(vec x, vec y) { return x < y; }
INLINE mask lessequal_vec(vec x, vec y) { return x <= y; }
INLINE mask not_mask(mask x) { return ~x; }
BITWISE(mask)

/* `bound` if x is beyond it, else x: a NaN in x is kept, and one in `bound` is not. */
#if defined(WITH_AVX512) && __has_builtin(__builtin_ia32_maxps512_mask)
INLINE vec at_least(vec x, vec bound) { return __builtin_ia32_maxps512_mask(bound, x, x, -1, 4); }
INLINE vec at_most(vec x, vec bound) { return __builtin_ia32_minps512_mask(bound, x, x, -1, 4); }
#elif defined(WITH_AVX) && __has_builtin(__builtin_ia32_maxps256)
INLINE vec at_least(vec x, vec bound) { return __builtin_ia32_maxps256(bound, x); }
INLINE vec at_most(vec x, vec bound) { return __builtin_ia32_minps256(bound, x); }
#else
INLINE vec at_least(vec x, vec bound) { return select_vec(x < bound, bound, x); }
INLINE vec at_most(vec x, vec bound) { return select_vec(bound < x, bound, x); }
#endif

/* Against a literal, the test for NaN folds away. */
INLINE vec max_vec(vec x, vec y) { return select_vec(y != y, y, at_least(x, y)); }
INLINE vec min_vec(vec x, vec y) { return select_vec(y != y, y, at_most(x, y)); }

INLINE vec neg_vec(vec x) { return -x; }
INLINE vec abs_vec(vec x) { return (vec)((bits)x & 0x7fffffff); }
INLINE vec sign_vec(vec x) { return select_vec(x != x, x, mask_to_vec(x > 0) - mask_to_vec(x < 0)); }
INLINE vec add_vec(vec x, vec y) { return x + y; }
INLINE vec sub_vec(vec x, vec y) { return x - y; }
INLINE vec div_vec(vec x, vec y) { return x / y; }
INLINE vec mul_vec(vec x, vec y) { return held(x * y); }

/* Halves the number of lanes that matter, until one is left. */
#if __has_builtin(__builtin_shufflevector) && LANES == 16
#define SWAPPED(x, d) __builtin_shufflevector(x, x, 0 ^ d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d, \
                                              8 ^ d, 9 ^ d, 10 ^ d, 11 ^ d, 12 ^ d, 13 ^ d, 14 ^ d, 15 ^ d)
#elif __has_builtin(__builtin_shufflevector) && LANES == 8
#define SWAPPED(x, d) __builtin_shufflevector(x, x, 0 ^ d, 1 ^ d, 2 ^ d, 3 ^ d, 4 ^ d, 5 ^ d, 6 ^ d, 7 ^ d)
#else
#define SWAPPED(x, d) ({ vec swapped = x; EACH_LANE(LANES) swapped[lane] = x[lane ^ d]; swapped; })
#endif
#define FOLD(name, combine) \
  INLINE f32 fold_##name(vec x) { \
    if (LANES > 8) x = combine(x, SWAPPED(x, 8 % LANES)); \
    if (LANES > 4) x = combine(x, SWAPPED(x, 4 % LANES)); \
    x = combine(x, SWAPPED(x, 2)); \
    return combine(x, SWAPPED(x, 1))[0]; \
  }
FOLD(sum, add_vec) FOLD(product, mul_vec) FOLD(min, min_vec) FOLD(max, max_vec)
