// run: quantize-weights(min-elements=4, keep=[head])
graph(%x: f32[2, 4]) {
  // skipped: `keep` names it
  %head/w = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  // skipped: it is fed
  %fed = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  // skipped: one value
  %splat = Const {value = 0.5} : f32[4, 3]
  // skipped: an infinity
  %mask = Const {value = [[0.0, -inf, 0.0, 1.0], [0.0, 0.0, 2.0, 0.0]]} : f32[2, 4]
  // skipped: a vector
  %bias = Const {value = [0.1, 0.2, 0.3, 0.4]} : f32[4]
  %a = MatMul(%x, %head/w)
  %b = MatMul(%x, %fed)
  %c = MatMul(%x, %splat)
  %d = Add(%x, %mask)
  %e = BiasAdd(%x, %bias)
  feed %fed
  fetch %a, %b, %c, %d, %e
}
