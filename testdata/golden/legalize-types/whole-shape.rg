// run: legalize-types
// target: tf-1.3
graph(%x: f32[?, 4, 6], %other: f32[?, 6]) {
  %sizes = Shape(%x) {out_type = i64}
  %zero = Const {value = [0]} : i32[1]
  %one = Const {value = [1]} : i32[1]
  %batch = StridedSlice(%sizes, %zero, %one, %one) {shrink_axis_mask = 1}
  %four = Const {value = 4} : i64[]
  %rows = Mul(%batch, %four)
  %six = Const {value = 6} : i64[]
  %shape = Pack(%rows, %six)
  %flat = Reshape(%x, %shape)
  %negated = Neg(%x)
  %also_flat = Reshape(%negated, %shape)

  // A near miss: a product that may have wrapped does not give the same quotient.
  // kept: the quotient needs all its bits
  %count = Size(%other) {out_type = i64}
  %many = Mul(%count, %four)
  %same = FloorDiv(%many, %four)
  %length = Pack(%same)
  %row = Reshape(%other, %length)
  fetch %flat, %also_flat, %row
}
