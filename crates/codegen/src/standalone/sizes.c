
/* Arithmetic on sizes. What overflows is INVALID, and so is all that is computed from it. */
#define INVALID INT64_MIN
#define MOST_BYTES (SIZE_MAX >> 46 ? (i64)1 << 46 : (i64)(SIZE_MAX / 2))
#define CHECKED(name, fails, result) \
  static __attribute__((unused)) i64 checked_##name(i64 a, i64 b) { \
    i64 exact __attribute__((unused)); \
    return a == INVALID || b == INVALID || (fails) ? INVALID : (result); \
  }
CHECKED(add, __builtin_add_overflow(a, b, &exact), exact)
CHECKED(mul, __builtin_mul_overflow(a, b, &exact), exact)
CHECKED(div, 0, size_div(a, b))
CHECKED(min, 0, min_i64(a, b))
CHECKED(max, 0, max_i64(a, b))
CHECKED(broadcast, 0, size_broadcast(a, b))
CHECKED(fits, a > b || a < -b - 1, 0)
/* Gives `a` bytes another axis. */
CHECKED(extend, a < 0 || b < 0 || __builtin_mul_overflow(a, b, &exact) || exact > MOST_BYTES, exact)

/* In the tables, a `value` is a position among the numbers that `evaluate` computes from the run-time sizes. */
typedef u32 value;

struct check {
  enum { EQUAL, AT_LEAST, BROADCASTS_TO } relation;
  value left, right;
  regraft_error error;
};

struct port {
  const char *name;
  regraft_type type;
  u32 slot, element_bytes, rank;
  value bytes;
  struct { value value; i32 size; flag is_fixed; } axes[REGRAFT_MAX_RANK];
};

struct constant { u32 slot; u64 offset; };

/* With the first and the last step that need it. */
struct scratch { u32 slot; value bytes; u32 first, last; };

