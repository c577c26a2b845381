// run: fuse-squared-difference
graph(%a: f32[?, 4], %b: f32[4], %ready: bool[]) {
  %check = Assert(%ready, %b)
  %d = Sub(%a, %b) after(%check)
  %square = Square(%d)

  %e = Sub(%b, %a)
  %product = Mul(%e, %e)
  fetch %square, %product
}
// feed: ready = true : bool[]
