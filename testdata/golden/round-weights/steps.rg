// run: round-weights(levels=8, min-elements=8)
// tolerance: 0.3
graph(%x: f32[2, 4]) {
  %w = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  // skipped: few enough values
  %few = Const {value = [[0.1, 0.2, 0.1, 0.3], [0.3, 0.1, 0.1, 0.2]]} : f32[2, 4]
  %a = MatMul(%x, %w)
  %b = Mul(%x, %few)
  fetch %a, %b
}
