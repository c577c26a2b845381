// run: fuse-squared-difference(shared)
graph(%a: f32[3], %b: f32[3]) {
  %d = Sub(%a, %b)
  %square = Square(%d)
  fetch %d, %square
}
