// run: pin-shapes(shapes=["x=?x3"], batch=1)
// feed: x = [[1.0, 2.0, 3.0]] : f32[1, 3]
// feed: bias = [[1.0, 2.0]] : f32[1, 2]
graph(%x: f32[?, ?], %bias: f32[?, 2]) {
  // kept: only inputs are pinned
  %w = Const {value = 0.5} : f32[3, 2]
  %product = MatMul(%x, %w)
  %y = Add(%product, %bias)
  fetch %y
}
