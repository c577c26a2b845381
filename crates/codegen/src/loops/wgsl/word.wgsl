// Integers of at most 32 bits. A narrower one is kept extended to a whole word.

fn wrap_$NAME(x: $TYPE) -> $TYPE { return (x << (32u - $BITS)) >> (32u - $BITS); }
fn to_long_$NAME(x: $TYPE) -> vec2u { return vec2u(u32(x), select(0u, 0xffffffffu, x < $TYPE())); }
fn from_long_$NAME(x: vec2u) -> $TYPE { return wrap_$NAME($TYPE(x.x)); }
fn $NAME_to_float(x: $TYPE) -> f32 { return held(f32(x)); }
fn float_to_$NAME(x: f32) -> $TYPE {
  if $BITS == 32u && !$SIGNED { return from_long_$NAME(truncated_long(x, true)); }
  return from_long_$NAME(truncated_word(x));
}
fn equal_$NAME(x: $TYPE, y: $TYPE) -> bool { return x == y; }
fn less_$NAME(x: $TYPE, y: $TYPE) -> bool { return x < y; }
fn not_$NAME(x: $TYPE) -> $TYPE { return wrap_$NAME(~x); }
fn add_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return wrap_$NAME(x + y); }
fn sub_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return wrap_$NAME(x - y); }
fn mul_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return wrap_$NAME(x * y); }
fn div_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return wrap_$NAME(x / y); }
fn shift_up_$NAME(x: $TYPE, count: u32) -> $TYPE { return wrap_$NAME(x << count); }
fn shift_down_$NAME(x: $TYPE, count: u32) -> $TYPE { return x >> count; }
