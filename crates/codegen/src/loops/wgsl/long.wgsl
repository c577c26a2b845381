// Integers of 64 bits, which WGSL lacks, as two words.

fn to_long_$NAME(x: vec2u) -> vec2u { return x; }
fn from_long_$NAME(x: vec2u) -> vec2u { return x; }
fn $NAME_to_float(x: vec2u) -> f32 {
  return with_sign(long_to_float(abs_$NAME(x)), select(0u, 0x80000000u, is_negative_$NAME(x)));
}
fn float_to_$NAME(x: f32) -> vec2u { return truncated_long(x, $SIGNED); }
fn equal_$NAME(x: vec2u, y: vec2u) -> bool { return all(x == y); }
fn less_$NAME(x: vec2u, y: vec2u) -> bool {
  return select(select(x.y < y.y, i32(x.y) < i32(y.y), $SIGNED), x.x < y.x, x.y == y.y);
}
fn not_$NAME(x: vec2u) -> vec2u { return ~x; }
fn add_$NAME(x: vec2u, y: vec2u) -> vec2u { return x + y + vec2u(0u, u32(x.x + y.x < x.x)); }
fn sub_$NAME(x: vec2u, y: vec2u) -> vec2u { return x - y - vec2u(0u, u32(x.x < y.x)); }
fn mul_$NAME(x: vec2u, y: vec2u) -> vec2u { return wide_product(x.x, y.x) + vec2u(0u, x.x * y.y + x.y * y.x); }
fn div_$NAME(x: vec2u, y: vec2u) -> vec2u {
  let quotient = long_quotient(abs_$NAME(x), abs_$NAME(y));
  return select(quotient, neg_$NAME(quotient), is_negative_$NAME(x) != is_negative_$NAME(y));
}

// A shift takes its count modulo 32, so what crosses between the words goes in two steps.
fn shift_up_$NAME(x: vec2u, count: u32) -> vec2u {
  let within = vec2u(x.x << count, (x.y << count) | ((x.x >> 1u) >> (31u - count)));
  return select(within, vec2u(0u, within.x), count >= 32u);
}
fn shift_down_$NAME(x: vec2u, count: u32) -> vec2u {
  let fill = vec2u(select(0u, 0xffffffffu, is_negative_$NAME(x)));
  let y = x ^ fill;
  let within = vec2u((y.x >> count) | ((y.y << 1u) << (31u - count)), y.y >> count);
  return select(within, vec2u(within.y, 0u), count >= 32u) ^ fill;
}
