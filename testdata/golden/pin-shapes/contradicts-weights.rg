// run: pin-shapes(shapes=["x=1x4"])
graph(%x: f32[?, ?], %bias: f32[?, 2]) {
  %w = Const {value = 0.5} : f32[3, 2]
  %product = MatMul(%x, %w)
  %y = Add(%product, %bias)
  fetch %y
}
