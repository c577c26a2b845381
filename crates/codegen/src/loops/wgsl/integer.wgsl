// What follows alike for integers of every width.

fn number_$NAME(x: u32) -> $TYPE { return from_long_$NAME(vec2u(x, 0u)); }
fn is_negative_$NAME(x: $TYPE) -> bool { return less_$NAME(x, $TYPE()); }
fn notequal_$NAME(x: $TYPE, y: $TYPE) -> bool { return !equal_$NAME(x, y); }
fn lessequal_$NAME(x: $TYPE, y: $TYPE) -> bool { return !less_$NAME(y, x); }
fn min_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return select(x, y, less_$NAME(y, x)); }
fn max_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return select(x, y, less_$NAME(x, y)); }
fn and_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return x & y; }
fn or_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return x | y; }
fn xor_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return x ^ y; }
fn neg_$NAME(x: $TYPE) -> $TYPE { return sub_$NAME($TYPE(), x); }
fn abs_$NAME(x: $TYPE) -> $TYPE { return select(x, neg_$NAME(x), is_negative_$NAME(x)); }
fn sign_$NAME(x: $TYPE) -> $TYPE {
  return sub_$NAME(number_$NAME(u32(less_$NAME($TYPE(), x))), number_$NAME(u32(is_negative_$NAME(x))));
}
fn rem_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return sub_$NAME(x, mul_$NAME(div_$NAME(x, y), y)); }
fn floordiv_$NAME(x: $TYPE, y: $TYPE) -> $TYPE {
  let quotient = div_$NAME(x, y);
  let was_rounded_up = notequal_$NAME(mul_$NAME(quotient, y), x) & (is_negative_$NAME(x) != is_negative_$NAME(y));
  return sub_$NAME(quotient, number_$NAME(u32(was_rounded_up)));
}
fn floormod_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return sub_$NAME(x, mul_$NAME(floordiv_$NAME(x, y), y)); }
fn shift_count_$NAME(y: $TYPE) -> u32 { return to_long_$NAME(min_$NAME(max_$NAME(y, $TYPE()), number_$NAME($BITS - 1u))).x; }
fn shiftleft_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return shift_up_$NAME(x, shift_count_$NAME(y)); }
fn shiftright_$NAME(x: $TYPE, y: $TYPE) -> $TYPE { return shift_down_$NAME(x, shift_count_$NAME(y)); }
fn pow_$NAME(x: $TYPE, y: $TYPE) -> $TYPE {
  var result = number_$NAME(1u);
  var square = x;
  for (var rest = y; less_$NAME($TYPE(), rest); rest = shift_down_$NAME(rest, 1u)) {
    result = select(result, mul_$NAME(result, square), (to_long_$NAME(rest).x & 1u) != 0u);
    square = mul_$NAME(square, square);
  }
  return result;
}
