// run: halve-weights(min-elements=4)
// tolerance: 0.002
graph(%x: f32[2, 4]) {
  %w = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  // skipped: overflow
  %large = Const {value = [1.0, 2.0, 3.0, 70000.0]} : f32[4]
  // skipped: too small
  %tiny = Const {value = [1e-9, 2e-9, 3e-9, 4e-9]} : f32[4]
  %a = MatMul(%x, %w)
  %b = Mul(%x, %large)
  %c = Mul(%x, %tiny)
  fetch %a, %b, %c
}
