/* The primitives on scalars. They have to agree with the interpreter, subnormal numbers aside. */
#include <math.h>
#include <string.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
typedef uint8_t flag;

/* Choosing one of two floats does not flush it, so FLUSHED does. */
#define ORDERED(T, FLUSHED) \
  INLINE flag equal_##T(T x, T y) { return x == y; } \
  INLINE flag notequal_##T(T x, T y) { return x != y; } \
  INLINE flag less_##T(T x, T y) { return x < y; } \
  INLINE flag lessequal_##T(T x, T y) { return x <= y; } \
  INLINE T min_##T(T x, T y) { return FLUSHED(y < x || y != y ? y : x); } \
  INLINE T max_##T(T x, T y) { return FLUSHED(x < y || y != y ? y : x); }

#define BITWISE(T) \
  INLINE T and_##T(T x, T y) { return x & y; } \
  INLINE T or_##T(T x, T y) { return x | y; } \
  INLINE T xor_##T(T x, T y) { return x ^ y; }

/* Sums and products are unsigned, where wrapping is defined. A kernel that divides by zero has failed already. */
#define INTEGER(T) \
  ORDERED(T, ) \
  BITWISE(T) \
  INLINE T T##_from_bits(u64 bits) { return bits; } \
  INLINE u64 T##_to_bits(T x) { return x; } \
  INLINE T not_##T(T x) { return ~x; } \
  INLINE T neg_##T(T x) { return -(u64)x; } \
  INLINE T abs_##T(T x) { return x < 0 ? neg_##T(x) : x; } \
  INLINE T sign_##T(T x) { return (x > 0) - (x < 0); } \
  INLINE T add_##T(T x, T y) { return (u64)x + (u64)y; } \
  INLINE T sub_##T(T x, T y) { return (u64)x - (u64)y; } \
  INLINE T mul_##T(T x, T y) { return (u64)x * (u64)y; } \
  INLINE T div_##T(T x, T y) { return y < 0 && y == (T)-1 ? neg_##T(x) : y ? x / y : 0; } \
  INLINE T rem_##T(T x, T y) { return sub_##T(x, mul_##T(div_##T(x, y), y)); } \
  INLINE T floordiv_##T(T x, T y) { return div_##T(x, y) - (rem_##T(x, y) && (x < 0) != (y < 0)); } \
  INLINE T floormod_##T(T x, T y) { return sub_##T(x, mul_##T(floordiv_##T(x, y), y)); } \
  INLINE T shiftleft_##T(T x, T y) { return (u64)x << min_##T(max_##T(y, 0), 8 * sizeof x - 1); } \
  INLINE T shiftright_##T(T x, T y) { return x >> min_##T(max_##T(y, 0), 8 * sizeof x - 1); } \
  INLINE T pow_##T(T x, T y) { \
    T result = 1; \
    for (; y > 0; y /= 2, x = mul_##T(x, x)) result = y % 2 ? mul_##T(result, x) : result; \
    return result; \
  }

#define FROM_LIBM(X, T, F) \
  X(T, floor, floor##F) X(T, ceil, ceil##F) X(T, round, rint##F) X(T, sqrt, sqrt##F) X(T, abs, fabs##F) \
  X(T, exp, exp##F) X(T, expm1, expm1##F) X(T, log1p, log1p##F) \
  X(T, sin, sin##F) X(T, cos, cos##F) X(T, tan, tan##F) X(T, asin, asin##F) X(T, acos, acos##F) X(T, atan, atan##F) \
  X(T, sinh, sinh##F) X(T, cosh, cosh##F) X(T, tanh, tanh##F) \
  X(T, asinh, asinh##F) X(T, acosh, acosh##F) X(T, atanh, atanh##F) X(T, erf, erf##F) X(T, erfc, erfc##F)
#define CALLS(T, name, function) INLINE T name##_##T(T x) { return function(x); }

#define FLOAT(T, BITS, F) \
  INLINE T flushed_##T(T x) { T one = 1; OPAQUE(one); return x * one; } \
  ORDERED(T, flushed_##T) \
  FROM_LIBM(CALLS, T, F) \
  INLINE T T##_from_bits(BITS bits) { T x; memcpy(&x, &bits, sizeof x); return x; } \
  INLINE BITS T##_to_bits(T x) { BITS bits; memcpy(&bits, &x, sizeof x); return bits; } \
  /* libm scales a subnormal up before it takes a logarithm, and does not expect to get zero. */ \
  INLINE T log_##T(T x) { return log##F(flushed_##T(x)); } \
  INLINE T neg_##T(T x) { return -x; } \
  INLINE T sign_##T(T x) { return x != x ? x : (x > 0) - (x < 0); } \
  INLINE T rsqrt_##T(T x) { return 1 / sqrt##F(x); } \
  INLINE T sigmoid_##T(T x) { return 1 / (1 + exp##F(-x)); } \
  INLINE T add_##T(T x, T y) { return x + y; } \
  INLINE T sub_##T(T x, T y) { return x - y; } \
  INLINE T mul_##T(T x, T y) { return rounded_product(x, y); } \
  INLINE T div_##T(T x, T y) { return x / y; } \
  INLINE T rem_##T(T x, T y) { return fmod##F(x, y); } \
  INLINE T floordiv_##T(T x, T y) { return floor##F(x / y); } \
  INLINE T floormod_##T(T x, T y) { x = fmod##F(x, y); return x != 0 && (x < 0) != (y < 0) ? x + y : x; } \
  INLINE T pow_##T(T x, T y) { return pow##F(flushed_##T(x), y); } \
  INLINE T atan2_##T(T x, T y) { return atan2##F(x, y); }

INTEGER(i8) INTEGER(i16) INTEGER(i32) INTEGER(i64) INTEGER(u8) INTEGER(u16) INTEGER(u32) INTEGER(u64)
FLOAT(f32, u32, f) FLOAT(f64, u64, )
ORDERED(flag, ) BITWISE(flag)
INLINE flag not_flag(flag x) { return !x; }

/* C leaves a float out of range undefined. These give what x86 does, on every machine. */
INLINE i32 float_to_i32(f64 x) { return x >= -0x1p31 && x < 0x1p31 ? (i32)x : INT32_MIN; }
INLINE i64 float_to_i64(f64 x) { return x >= -0x1p63 && x < 0x1p63 ? (i64)x : INT64_MIN; }
INLINE u64 float_to_u64(f64 x) { return x >= 0 && x < 0x1p64 ? (u64)x : (u64)float_to_i64(x); }
INLINE u32 float_to_u32(f64 x) { return float_to_i64(x); }
INLINE i16 float_to_i16(f64 x) { return float_to_i32(x); }
INLINE u16 float_to_u16(f64 x) { return float_to_i32(x); }
INLINE i8 float_to_i8(f64 x) { return float_to_i32(x); }
INLINE u8 float_to_u8(f64 x) { return float_to_i32(x); }

INLINE idx size_udiv(unsigned_idx a, unsigned_idx b) { return a / b; }
INLINE idx size_div(idx a, idx b) { return b == 0 ? 0 : b == -1 ? -(unsigned_idx)a : a / b - (a % b && (a < 0) != (b < 0)); }
INLINE idx size_min(idx a, idx b) { return a < b ? a : b; }
INLINE idx size_max(idx a, idx b) { return a < b ? b : a; }
INLINE idx size_broadcast(idx a, idx b) { return a == 1 ? b : a; }
INLINE flag size_within(unsigned_idx at, unsigned_idx end) { return at < end; }
