// run: quantize-weights(dequantize, min-elements=8)
// tolerance: 0.03
graph(%x: f32[2, 4]) {
  %w = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  %y = MatMul(%x, %w)
  fetch %y
}
