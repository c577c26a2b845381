/* Loops that do nothing but reach one limit of the machine. Each returns how much it did. */

/* Enough independent sums to keep every multiply-add unit busy, and few enough to stay in registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define SUMS 24
#else
#define SUMS 12
#endif
#define EACH_SUM _Pragma("GCC unroll 24") for (int sum = 0; sum < SUMS; sum++)

INLINE void keep(vec x) { __asm__ volatile("" : : "m"(x) : "memory"); }

/* Counts floating-point operations. */
i64 probe_arithmetic(i64 rounds) {
  const vec x = held(splat_vec(0.5f)), y = held(splat_vec(1));
  vec sums[SUMS];
  EACH_SUM sums[sum] = splat_vec(sum);
  for (i64 round = 0; round < rounds; round++) EACH_SUM sums[sum] = sums[sum] * x + y;
  EACH_SUM keep(sums[sum]);
  return rounds * SUMS * LANES * 2;
}

/* Counts bytes. It reads a few stretches side by side, since one alone leaves the prefetcher waiting. */
#define STRETCHES 4
i64 probe_reading(const f32 *floats, i64 count, i64 rounds) {
  const i64 step = SUMS / STRETCHES * LANES, stretch = count / STRETCHES / (4 * step) * (4 * step);
  mask sums[SUMS] = {0};
  for (i64 round = 0; round < rounds; round++) {
    for (i64 at = 0; at < stretch; at += step) {
      EACH_SUM sums[sum] |= (mask)load_vec(floats + sum % STRETCHES * stretch + at + sum / STRETCHES * LANES);
    }
    EACH_SUM keep((vec)sums[sum]);
  }
  return rounds * STRETCHES * stretch * 4;
}
