// Elementary functions. WGSL's own are inexact, some of them by a thousandth, and say nothing of special numbers.
// The polynomials of exp, tanh and erf are those of vector_math.h; the others are Taylor's.

// exp(r) - 1, for |r| <= ln(2)/2.
fn reduced_expm1(r: f32) -> f32 {
  let p = (((1.390129001e-3 * r + 8.363162134e-3) * r + 4.166685367e-2) * r + 1.666657719e-1) * r + 0.5;
  return (p * r + 1.0) * r;
}
fn exp_f32(x: f32) -> f32 {
  let bounded = select(x, with_sign(104.0, sign_bit(x)), magnitude(x) > 0x42d00000u);
  let n = round(bounded * 1.44269504);
  let r = held(bounded - n * 0.693145751953125) - n * 1.42860682e-6;
  return unless_nan(x, scaled(held(reduced_expm1(r) + 1.0), i32(n)));
}
fn expm1_f32(x: f32) -> f32 {
  return select(exp_f32(x) - 1.0, with_sign(reduced_expm1(flushed(x)), sign_bit(x)), magnitude(x) < 0x3eb00000u);
}
fn sigmoid_f32(x: f32) -> f32 {
  let small = exp_f32(with_sign(x, 0x80000000u));
  return unless_nan(x, held(select(1.0, small, sign_bit(x) != 0u) / (1.0 + small)));
}

// For a positive number: n and the logarithm of m, where it is 2^n m, with m from the root of 1/2 to that of 2.
fn split_log(x: f32) -> vec2f {
  let n = (i32(magnitude(x)) - 0x3f3504f3) >> 23u;
  let f = held(hidden(magnitude(x) - (u32(n) << 23u)) - 1.0);
  let s = f / (f + 2.0);
  let z = s * s;
  let tail = (((z * (2.0 / 9.0) + 2.0 / 7.0) * z + 2.0 / 5.0) * z + 2.0 / 3.0) * z;
  return vec2f(f32(n), f - held(s * (f - tail)));
}
fn log_f32(x: f32) -> f32 {
  if is_zero(x) { return neg_f32(infinity()); }
  if sign_bit(x) != 0u { return not_a_number(); }
  if exponent(x) == 255 { return x; }
  let parts = split_log(x);
  return held(parts.x * 0.693145751953125 + held(parts.y + parts.x * 1.42860682e-6));
}

// The quotient makes up for the rounding of 1 + x.
fn log1p_f32(x: f32) -> f32 {
  if exponent(x) < 103 { return flushed(x); }
  let sum = held(1.0 + x);
  if exponent(x) > 150 { return log_f32(sum); }
  return mul_f32(log_f32(sum), held(x / held(sum - 1.0)));
}

fn pow_f32(x: f32, y: f32) -> f32 {
  if is_zero(y) | (bitcast<u32>(x) == 0x3f800000u) { return 1.0; }
  if !are_numbers(x, y) { return not_a_number(); }
  let is_whole = equal_f32(floor_f32(y), y);
  let is_odd = is_whole & (exponent(y) < 151) & ((i32(y) & 1) == 1);
  let result_sign = select(0u, sign_bit(x), is_odd);
  if is_zero(x) | is_infinite(x) {
    return with_sign(select(0.0, infinity(), is_zero(x) == (sign_bit(y) != 0u)), result_sign);
  }
  if (sign_bit(x) != 0u) & !is_whole { return not_a_number(); }
  if magnitude(x) == 0x3f800000u { return with_sign(1.0, result_sign); }

  // Small whole powers are exact wherever the result can be.
  if is_whole & (magnitude(y) <= 0x42000000u) {
    var product = 1.0;
    var square = abs_f32(x);
    for (var rest = u32(abs(y)); rest > 0u; rest >>= 1u) {
      product = select(product, mul_f32(product, square), (rest & 1u) != 0u);
      square = mul_f32(square, square);
    }
    if sign_bit(y) == 0u { return with_sign(product, result_sign); }
    if !is_zero(product) { return with_sign(div_f32(1.0, product), result_sign); }
  }
  if bitcast<u32>(y) == 0x3f000000u { return sqrt_f32(x); }

  // 2^(n y) exp(y log m), with n y in two exact parts.
  let parts = split_log(x);
  let estimate = y * (parts.x + parts.y * 1.44269504);
  if magnitude(estimate) > 0x43200000u { return with_sign(select(infinity(), 0.0, sign_bit(estimate) != 0u), result_sign); }
  let high = hidden(bitcast<u32>(y) & 0xfffff000u);
  let power = round(estimate);
  let rest = held(held(parts.x * high) - power) + held(parts.x * held(y - high));
  return with_sign(scaled(exp_f32(held(rest) * 0.693147181 + y * parts.y), i32(power)), result_sign);
}

// For |x|: the quarter turns modulo 4, and the angle that is left. It multiplies by the 96 bits of 2/pi that matter.
fn quarter_turns(x: f32) -> vec2f {
  if magnitude(x) < 0x3f490000u { return vec2f(0.0, abs_f32(flushed(x))); }
  var table = array(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
  let first = u32(exponent(x) - 120);
  let word = first >> 5u;
  let high = vec3u(table[word], table[word + 1u], table[word + 2u]);
  let low = vec3u(high.yz, table[word + 3u]);
  let window = (high << vec3u(first)) | ((low >> vec3u(1u)) >> vec3u(31u - first));
  let digits = mantissa(x);
  let turns = add_u64(wide_product(digits, window.y), vec2u(wide_product(digits, window.z).y, digits * window.x));
  let quarters = (turns.y + 0x20000000u) >> 30u;
  return vec2f(f32(quarters), i64_to_float(turns - vec2u(0u, quarters << 30u)) * 3.40612158e-19);
}
fn sine_of_turns(quarters: u32, r: f32) -> f32 {
  let z = r * r;
  let sine = r + r * z * (((z / 362880.0 - 1.0 / 5040.0) * z + 1.0 / 120.0) * z - 1.0 / 6.0);
  let cosine = 1.0 + z * ((((1.0 / 40320.0 - z / 3628800.0) * z - 1.0 / 720.0) * z + 1.0 / 24.0) * z - 0.5);
  return hidden(bitcast<u32>(select(sine, cosine, (quarters & 1u) != 0u)) ^ ((quarters & 2u) << 30u));
}
fn sin_f32(x: f32) -> f32 {
  let turns = quarter_turns(x);
  return select(sine_of_turns(u32(turns.x) + (sign_bit(x) >> 30u), turns.y), not_a_number(), exponent(x) == 255);
}
fn cos_f32(x: f32) -> f32 {
  let turns = quarter_turns(x);
  return select(sine_of_turns(u32(turns.x) + 1u, turns.y), not_a_number(), exponent(x) == 255);
}
fn tan_f32(x: f32) -> f32 { return div_f32(sin_f32(x), cos_f32(x)); }

// The series runs within tan(pi/8) of 0, 1 or infinity.
fn atan_f32(x: f32) -> f32 {
  let a = abs_f32(flushed(x));
  var base = 0.0;
  var t = a;
  if magnitude(x) > 0x401a827au {
    base = 1.57079633;
    t = div_f32(-1.0, a);
  } else if magnitude(x) > 0x3ed413cdu {
    base = 0.785398163;
    t = (a - 1.0) / (a + 1.0);
  }
  let z = t * t;
  var p = (((z / 17.0 - 1.0 / 15.0) * z + 1.0 / 13.0) * z - 1.0 / 11.0) * z + 1.0 / 9.0;
  p = ((p * z - 1.0 / 7.0) * z + 1.0 / 5.0) * z - 1.0 / 3.0;
  return unless_nan(x, with_sign(base + held(t + t * z * p), sign_bit(x)));
}
fn atan2_f32(y: f32, x: f32) -> f32 {
  if !are_numbers(x, y) { return not_a_number(); }
  let slope = select(select(div_f32(y, x), 1.0, is_infinite(x) & is_infinite(y)), 0.0, is_zero(y));
  let angle = atan_f32(abs_f32(slope));
  return with_sign(select(angle, 3.14159265 - angle, sign_bit(x) != 0u), sign_bit(y));
}
fn other_side(x: f32) -> f32 { return sqrt_f32(mul_f32(held(1.0 - x), held(1.0 + x))); }
fn asin_f32(x: f32) -> f32 { return atan2_f32(x, other_side(x)); }
fn acos_f32(x: f32) -> f32 { return atan2_f32(other_side(x), x); }

// exp(|x|) / 2, which does not overflow early.
fn half_exp(x: f32) -> f32 {
  let root = exp_f32(abs_f32(x) * 0.5);
  return mul_f32(held(root * 0.5), root);
}
fn sinh_f32(x: f32) -> f32 {
  let t = expm1_f32(abs_f32(x));
  return with_sign(select(0.5 * (t + t / (t + 1.0)), half_exp(x), exponent(x) >= 131), sign_bit(x));
}
fn cosh_f32(x: f32) -> f32 {
  let t = exp_f32(abs_f32(x));
  return select(held(0.5 * t + 0.5 / t), half_exp(x), exponent(x) >= 131);
}
fn tanh_f32(x: f32) -> f32 {
  let a = select(abs_f32(flushed(x)), 16.0, exponent(x) >= 131);
  let s = a * a;
  let p = (((-5.852164957e-3 * s + 2.075362555e-2) * s - 5.376870365e-2) * s + 1.333168895e-1) * s - 3.333328326e-1;
  return unless_nan(x, with_sign(select(1.0 - 2.0 / (exp_f32(a + a) + 1.0), p * s * a + a, a < 0.6), sign_bit(x)));
}
fn asinh_f32(x: f32) -> f32 {
  let a = abs_f32(x);
  if exponent(x) > 150 { return with_sign(log_f32(a) + 0.693147181, sign_bit(x)); }
  return with_sign(log1p_f32(a + a * a / (1.0 + sqrt(1.0 + a * a))), sign_bit(x));
}
fn acosh_f32(x: f32) -> f32 {
  if !lessequal_f32(1.0, x) { return not_a_number(); }
  if exponent(x) > 150 { return add_f32(log_f32(x), 0.693147181); }
  let t = held(x - 1.0);
  return log1p_f32(t + sqrt_f32(t * (t + 2.0)));
}
fn atanh_f32(x: f32) -> f32 {
  let a = abs_f32(x);
  return with_sign(mul_f32(0.5, log1p_f32(div_f32(a + a, held(1.0 - a)))), sign_bit(x));
}

// Of |x|. From 16 on it has long underflowed.
fn erfc_of_magnitude(x: f32) -> f32 {
  let a = select(abs_f32(x), 16.0, exponent(x) >= 131);
  let t = 1.0 / (0.4 * a + 1.0);
  var p = ((5.089480715e-2 * t - 2.906752000e-1) * t + 4.920236247e-1) * t - 1.817527015e-1;
  p = (((p * t + 2.970927404e-1) * t + 1.773447383e-1) * t + 2.296073757e-1) * t + 2.254641781e-1;
  return mul_f32(exp_f32(-a * a), t * p);
}
fn erfc_f32(x: f32) -> f32 {
  let tail = erfc_of_magnitude(x);
  return unless_nan(x, select(tail, held(2.0 - tail), sign_bit(x) != 0u));
}
fn erf_f32(x: f32) -> f32 {
  let s = x * x;
  var p = ((7.853857823e-5 * s - 8.010192555e-4) * s + 5.188327564e-3) * s - 2.685381187e-2;
  p = ((p * s + 1.128358515e-1) * s - 3.761262582e-1) * s + 1.128379166;
  return unless_nan(x, with_sign(select(1.0 - erfc_of_magnitude(x), p * flushed(x), exponent(x) < 127), sign_bit(x)));
}
