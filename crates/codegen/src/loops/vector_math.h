/* Elementary functions on vectors. Each polynomial is a minimax fit of the relative error over the stated range. */

INLINE vec with_sign_of(vec magnitude, vec x) { return (vec)((bits)magnitude | ((bits)x & 0x80000000u)); }

/* exp(x) is 2^n exp(r), with |r| <= ln(2)/2. This is the second factor; the low bits of `power` get n + `bias`. */
INLINE vec reduced_exp(vec x, f32 bias, bits *power) {
  vec shifted = x * 1.44269504f + (0x1.8p23f + bias), n = shifted - (0x1.8p23f + bias);
  vec r = x - n * 0.693145751953125f - n * 1.42860682e-6f;
  vec p = (((1.390129001e-3f * r + 8.363162134e-3f) * r + 4.166685367e-2f) * r + 1.666657719e-1f) * r + 0.5f;
  *power = (bits)shifted;
  return (p * r + 1) * r + 1;
}

/* The power is applied in two halves, so that it may overflow or underflow. */
INLINE vec exp_vec(vec x) {
  bits power;
  vec reduced = reduced_exp(at_most(at_least(x, splat_vec(-104)), splat_vec(89)), 254, &power);
  bits half = power >> 1;
  return mul_vec(reduced * (vec)(half << 23), (vec)((power - half) << 23));
}

/* For x from -88 to 89. It overflows a little early, from 88.4. */
INLINE vec bounded_exp(vec x) {
  bits power;
  vec reduced = reduced_exp(x, 127, &power);
  return reduced * (vec)(power << 23);
}

INLINE vec sigmoid_vec(vec x) { return 1 / (1 + bounded_exp(at_most(at_least(-x, splat_vec(-88)), splat_vec(89)))); }

/* Below 0.6, the form with exp would cancel. */
INLINE vec tanh_vec(vec x) {
  vec a = abs_vec(x), s = x * x;
  vec p = (((-5.852164957e-3f * s + 2.075362555e-2f) * s - 5.376870365e-2f) * s + 1.333168895e-1f) * s - 3.333328326e-1f;
  return with_sign_of(select_vec(a < 0.6f, p * s * a + a, 1 - 2 / (bounded_exp(at_most(a + a, splat_vec(88))) + 1)), x);
}

/* exp(-a^2) t P(t), with t = 1 / (1 + 0.4 a), for a from 0 to 10, where it underflows. */
INLINE vec erfc_of_positive(vec a) {
  vec t = 1 / (0.4f * a + 1);
  vec p = ((5.089480715e-2f * t - 2.906752000e-1f) * t + 4.920236247e-1f) * t - 1.817527015e-1f;
  p = (((p * t + 2.970927404e-1f) * t + 1.773447383e-1f) * t + 2.296073757e-1f) * t + 2.254641781e-1f;
  return mul_vec(bounded_exp(at_least(-a * a, splat_vec(-88))), t * p);
}

INLINE vec erfc_vec(vec x) {
  vec tail = erfc_of_positive(abs_vec(x));
  return select_vec(x < 0, 2 - tail, tail);
}

/* Below 1, the form with erfc would cancel. */
INLINE vec erf_vec(vec x) {
  vec a = abs_vec(x), s = x * x;
  vec p = ((7.853857823e-5f * s - 8.010192555e-4f) * s + 5.188327564e-3f) * s - 2.685381187e-2f;
  p = ((p * s + 1.128358515e-1f) * s - 3.761262582e-1f) * s + 1.128379166f;
  return with_sign_of(select_vec(a < 1, p * a, 1 - erfc_of_positive(a)), x);
}

/* The rest go lane by lane. The compiler finds a vector instruction for the first few. */
#define BY_LANE(name) INLINE vec name##_vec(vec x) { EACH_LANE(LANES) x[lane] = name##_f32(x[lane]); return x; }
#define BY_LANE_OUT_OF_LINE(name, parameters, arguments) \
  static __attribute__((noinline, unused)) vec name##_vec parameters { \
    EACH_LANE(LANES) x[lane] = name##_f32 arguments; \
    return x; \
  }
#define UNARY(name) BY_LANE_OUT_OF_LINE(name, (vec x), (x[lane]))
#define BINARY(name) BY_LANE_OUT_OF_LINE(name, (vec x, vec y), (x[lane], y[lane]))
BY_LANE(floor) BY_LANE(ceil) BY_LANE(round) BY_LANE(sqrt)
INLINE vec rsqrt_vec(vec x) { return 1 / sqrt_vec(x); }
INLINE vec floordiv_vec(vec x, vec y) { return floor_vec(x / y); }
UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(rem) BINARY(floormod) BINARY(pow) BINARY(atan2)
