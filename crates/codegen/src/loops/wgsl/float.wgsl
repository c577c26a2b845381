// Arithmetic as IEEE 754 has it. WGSL lets a compiler assume that no number is NaN or infinite, regroup sums and fuse
// products, and its quotients and roots are inexact. So special numbers are told by their bits, and results pass
// through a zero that only a run supplies. Subnormal numbers count as zero.

fn hidden(bits: u32) -> f32 { return bitcast<f32>(bits ^ bitcast<u32>(sizes[0][1])); }
fn held(x: f32) -> f32 { return hidden(bitcast<u32>(x)); }
fn infinity() -> f32 { return hidden(0x7f800000u); }
fn not_a_number() -> f32 { return hidden(0x7fc00000u); }
fn to_long_f32(x: f32) -> vec2u { return vec2u(bitcast<u32>(x), 0u); }
fn from_long_f32(x: vec2u) -> f32 { return hidden(x.x); }

fn sign_bit(x: f32) -> u32 { return bitcast<u32>(x) & 0x80000000u; }
fn magnitude(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn exponent(x: f32) -> i32 { return i32(magnitude(x) >> 23u); }
fn mantissa(x: f32) -> u32 { return (bitcast<u32>(x) & 0x7fffffu) | 0x800000u; }
fn with_sign(x: f32, bit: u32) -> f32 { return hidden(magnitude(x) | bit); }
fn power_of_two(power: i32) -> f32 { return hidden(u32(power + 127) << 23u); }
fn is_nan(x: f32) -> bool { return magnitude(x) > 0x7f800000u; }
fn is_infinite(x: f32) -> bool { return magnitude(x) == 0x7f800000u; }
fn is_zero(x: f32) -> bool { return magnitude(x) < 0x800000u; }
fn unless_nan(x: f32, result: f32) -> f32 { return select(result, x, is_nan(x)); }
fn flushed(x: f32) -> f32 { return select(x, hidden(sign_bit(x)), is_zero(x)); }

// In two halves, so that the result may overflow or underflow.
fn scaled(x: f32, power: i32) -> f32 {
  let bounded = clamp(power, -252, 254);
  return flushed(held(x * power_of_two(bounded >> 1u)) * power_of_two(bounded - (bounded >> 1u)));
}

// Integers in the order of the numbers.
fn rank(x: f32) -> i32 { return select(select(i32(magnitude(x)), -i32(magnitude(x)), sign_bit(x) != 0u), 0, is_zero(x)); }
fn are_numbers(x: f32, y: f32) -> bool { return max(magnitude(x), magnitude(y)) <= 0x7f800000u; }
fn equal_f32(x: f32, y: f32) -> bool { return are_numbers(x, y) & (rank(x) == rank(y)); }
fn notequal_f32(x: f32, y: f32) -> bool { return !equal_f32(x, y); }
fn less_f32(x: f32, y: f32) -> bool { return are_numbers(x, y) & (rank(x) < rank(y)); }
fn lessequal_f32(x: f32, y: f32) -> bool { return are_numbers(x, y) & (rank(x) <= rank(y)); }
fn min_f32(x: f32, y: f32) -> f32 { return flushed(select(x, y, less_f32(y, x) | is_nan(y))); }
fn max_f32(x: f32, y: f32) -> f32 { return flushed(select(x, y, less_f32(x, y) | is_nan(y))); }

fn neg_f32(x: f32) -> f32 { return hidden(bitcast<u32>(x) ^ 0x80000000u); }
fn abs_f32(x: f32) -> f32 { return hidden(magnitude(x)); }
fn sign_f32(x: f32) -> f32 { return unless_nan(x, held(f32(sign(rank(x))))); }
fn whole(x: f32, rounded: f32) -> f32 { return select(with_sign(rounded, sign_bit(x)), x, exponent(x) >= 150); }
fn floor_f32(x: f32) -> f32 { return whole(x, floor(flushed(x))); }
fn ceil_f32(x: f32) -> f32 { return whole(x, ceil(flushed(x))); }
fn round_f32(x: f32) -> f32 { return whole(x, held(abs(x) + 8388608.0) - 8388608.0); }
fn add_f32(x: f32, y: f32) -> f32 { return flushed(held(flushed(x) + flushed(y))); }
fn sub_f32(x: f32, y: f32) -> f32 { return add_f32(x, neg_f32(y)); }
fn mul_f32(x: f32, y: f32) -> f32 { return flushed(held(flushed(x) * flushed(y))); }

// Takes 25 bits of the quotient from the machine's, and corrects them by the exact remainder. It is never a tie.
fn div_f32(x: f32, y: f32) -> f32 {
  let is_less = mantissa(x) < mantissa(y);
  let above = mantissa(x) << u32(is_less);
  let below = mantissa(y);
  let guess = u32(f32(above) / f32(below) * 16777216.0) - 32u;
  let digits = guess + ((above << 24u) - guess * below) / below;
  let power = exponent(x) - exponent(y) + 127 - i32(is_less);
  var bits = (u32(power - 1) << 23u) + ((digits + 1u) >> 1u);
  if (power <= 0) | is_zero(x) | is_infinite(y) { bits = 0u; }
  if (power >= 255) & !is_zero(x) & !is_infinite(y) { bits = 0x7f800000u; }
  if is_infinite(x) | is_zero(y) { bits = 0x7f800000u; }
  if !are_numbers(x, y) | (is_zero(x) & is_zero(y)) | (is_infinite(x) & is_infinite(y)) { bits = 0x7fc00000u; }
  return hidden(bits | (sign_bit(x) ^ sign_bit(y)));
}

// Likewise.
fn sqrt_f32(x: f32) -> f32 {
  if is_zero(x) { return flushed(x); }
  if sign_bit(x) != 0u { return not_a_number(); }
  if exponent(x) == 255 { return x; }
  let power = exponent(x) - 127;
  let square = mantissa(x) << u32(power & 1);
  let guess = u32(sqrt(f32(square) * 33554432.0)) - 16u;
  var digits = guess + ((square << 25u) - guess * guess) / (2u * guess);
  digits -= u32(i32((square << 25u) - digits * digits) < 0);
  return hidden((u32((power >> 1u) + 126) << 23u) + ((digits + 1u) >> 1u));
}
fn rsqrt_f32(x: f32) -> f32 { return div_f32(1.0, sqrt_f32(x)); }
fn floordiv_f32(x: f32, y: f32) -> f32 { return floor_f32(div_f32(x, y)); }

// Exact: long division of the mantissas, eight bits at a time.
fn rem_f32(x: f32, y: f32) -> f32 {
  if !are_numbers(x, y) | is_infinite(x) | is_zero(y) { return not_a_number(); }
  if magnitude(x) < magnitude(y) { return flushed(x); }
  var rest = mantissa(x) % mantissa(y);
  for (var left = exponent(x) - exponent(y); left > 0; left -= 8) {
    rest = (rest << u32(min(left, 8))) % mantissa(y);
  }
  return with_sign(scaled(f32(rest), exponent(y) - 150), sign_bit(x));
}
fn floormod_f32(x: f32, y: f32) -> f32 {
  let rest = rem_f32(x, y);
  return select(rest, add_f32(rest, y), !is_zero(rest) & (sign_bit(rest) != sign_bit(y)));
}
