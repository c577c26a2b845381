// Indices and booleans. A "long" is 64 bits, the low word first; integers are converted through one.

fn size_udiv(a: i32, b: i32) -> i32 { return i32(u32(a) / u32(b)); }
fn size_div(a: i32, b: i32) -> i32 { return select(floordiv_i32(a, b), 0, b == 0); }
fn size_min(a: i32, b: i32) -> i32 { return min(a, b); }
fn size_max(a: i32, b: i32) -> i32 { return max(a, b); }
fn size_broadcast(a: i32, b: i32) -> i32 { return select(a, b, a == 1); }
fn size_within(at: i32, end: i32) -> bool { return u32(at) < u32(end); }

fn to_long_flag(x: bool) -> vec2u { return vec2u(u32(x), 0u); }
fn from_long_flag(x: vec2u) -> bool { return (x.x | x.y) != 0u; }
fn flag_to_float(x: bool) -> f32 { return held(f32(x)); }
fn float_to_flag(x: f32) -> bool { return !is_zero(x); }
fn not_flag(x: bool) -> bool { return !x; }
fn and_flag(x: bool, y: bool) -> bool { return x & y; }
fn or_flag(x: bool, y: bool) -> bool { return x | y; }
fn xor_flag(x: bool, y: bool) -> bool { return x != y; }
fn min_flag(x: bool, y: bool) -> bool { return x & y; }
fn max_flag(x: bool, y: bool) -> bool { return x | y; }
fn equal_flag(x: bool, y: bool) -> bool { return x == y; }
fn notequal_flag(x: bool, y: bool) -> bool { return x != y; }
fn less_flag(x: bool, y: bool) -> bool { return !x & y; }
fn lessequal_flag(x: bool, y: bool) -> bool { return !x | y; }

// All 64 bits of a product.
fn wide_product(x: u32, y: u32) -> vec2u {
  let low = (x & 0xffffu) * (y & 0xffffu);
  let first = (x >> 16u) * (y & 0xffffu) + (low >> 16u);
  let second = (x & 0xffffu) * (y >> 16u) + (first & 0xffffu);
  return vec2u(x * y, (x >> 16u) * (y >> 16u) + (first >> 16u) + (second >> 16u));
}

// Of unsigned numbers, one bit at a time.
fn long_quotient(x: vec2u, y: vec2u) -> vec2u {
  if (x.y | y.y) == 0u { return vec2u(x.x / y.x, 0u); }
  var rest = x;
  var quotient = vec2u();
  for (var bit = 63; bit >= 0; bit--) {
    quotient = add_u64(quotient, quotient);
    if !less_u64(shift_down_u64(rest, u32(bit)), y) {
      rest = sub_u64(rest, shift_up_u64(y, u32(bit)));
      quotient.x |= 1u;
    }
  }
  return quotient;
}

// Rounds once: the bits below the top 32 count only as being there.
fn long_to_float(x: vec2u) -> f32 {
  let dropped = 32u - countLeadingZeros(x.y);
  let top = shift_down_u64(x, dropped);
  return f32(top.x | u32(any(shift_up_u64(top, dropped) != x))) * power_of_two(i32(dropped));
}

// Of a number below 2^64.
fn whole_part(x: f32) -> vec2u {
  let shift = exponent(x) - 150;
  if shift < -23 { return vec2u(); }
  let digits = vec2u(mantissa(x), 0u);
  return select(shift_up_u64(digits, u32(shift) & 63u), digits >> vec2u(u32(-shift)), shift < 0);
}

// Out of range, these give what x86 does: the least integer.
fn truncated_word(x: f32) -> vec2u {
  return to_long_i32(select(i32(-2147483648), i32(x), exponent(x) < 158));
}
fn truncated_long(x: f32, is_signed: bool) -> vec2u {
  let is_negative = bitcast<i32>(x) < 0;
  if exponent(x) >= select(191, 190, is_signed | is_negative) { return vec2u(0u, 0x80000000u); }
  return select(whole_part(x), neg_u64(whole_part(x)), is_negative);
}
