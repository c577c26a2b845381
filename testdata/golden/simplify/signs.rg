// run: simplify, dce
// feed: x = [-0.0, 1e-40, inf, nan, -2.0, 7.5] : f32[6]
graph(%x: f32[6], %y: f32[6]) {
  %minus_x = Neg(%x)
  %minus_y = Neg(%y)
  %twice = Neg(%minus_x)
  %difference = AddV2(%minus_x, %y)
  %sum = Sub(%x, %minus_y)
  %product = Mul(%minus_x, %minus_y)
  %magnitude = Abs(%minus_x)
  %again = Abs(%magnitude)
  %gap = Sub(%x, %y)
  %distance = Square(%gap)
  %relu = Relu(%sum)
  %six = Const {value = 6.0} : f32[]
  %capped = Minimum(%relu, %six)
  %raw = Relu(%x)
  // skipped: subnormal
  %flushed = Minimum(%raw, %six)
  %inverse = Reciprocal(%y)
  // kept: two reciprocals round twice
  %back = Reciprocal(%inverse)
  fetch %twice, %difference, %sum, %product, %again, %distance, %capped, %flushed, %back
}
