// run: fuse-squared-difference
graph(%a: f32[3], %b: f32[3], %i: i8[3], %j: i8[3]) {
  %d = Sub(%a, %b)
  // skipped: something else reads the difference
  %shared = Square(%d)
  %no_square = Mul(%d, %a)

  %k = Sub(%i, %j)
  // skipped: 32 or 64 bits
  %small = Mul(%k, %k)
  fetch %shared, %no_square, %small
}
