// run: quantize-weights(dequantize, min-elements=3), quantize-ops(ops=[all])
// tolerance: 0.1
graph(%x: f32[2, 4], %column: f32[2, 1]) {
  %w = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  %b = Const {value = [5.0, 20.0, 1.0]} : f32[3]
  %product = MatMul(%x, %w)
  %sum = BiasAdd(%product, %b)
  %y = Relu(%sum)
  // skipped: broadcasts only
  %z = Mul(%x, %column)
  fetch %y, %z
}
