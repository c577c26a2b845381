// run: convert-floats(to=f16)
// tolerance: 0.01
graph(%x: f32[?, 2]) {
  %weights = Const {value = [[0.5, -1.0], [0.25, 2.0]]} : f32[2, 2]
  %product = MatMul(%x, %weights)
  %hidden = Relu(%product)

  // The squares and the epsilon are beyond f16, so the whole norm stays wide.
  %squares = Square(%hidden)
  %epsilon = Const {value = 1e-12} : f32[]
  %safe = AddV2(%squares, %epsilon)
  %scale = Rsqrt(%safe)
  %unit = Mul(%hidden, %scale)

  %logits = MatMul(%unit, %weights)
  %scores = Softmax(%logits)
  %y = Identity(%scores)
  fetch %y, %logits
}
