// run: legalize-types
// target: tf-1.3
// One attribute types both the operand and the result.
graph(%x: f32[2, 3]) {
  %perm = Const {value = [1, 0]} : i64[2]
  %inverse = InvertPermutation(%perm)
  %y = Transpose(%x, %inverse)
  fetch %y, %inverse
}
