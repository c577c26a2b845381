// run: quantize-weights(min-elements=3)
// tolerance: 0.02
// Each scale lies along the axis that its layer does not sum over. The second run finds scales that are large
// enough to be weights, and must leave them.
graph(%x: f32[2, 4], %rows: i32[2], %image: f32[1, 3, 3, 2]) {
  %plain = Const {value = [[0.5, -20.0, 0.011], [0.25, 31.0, 0.012], [0.0, 7.0, 0.013], [-1.0, 12.5, 0.0145]]} : f32[4, 3]
  %a = MatMul(%x, %plain)
  %turned = Const {value = [[0.5, 0.25, 0.0, -1.0], [-20.0, 31.0, 7.0, 12.5], [0.011, 0.012, 0.013, 0.0145]]} : f32[3, 4]
  %read = Identity(%turned)
  %b = MatMul(%x, %read) {transpose_b = true}
  %table = Const {value = [[0.5, 0.25, 0.0, -1.0], [-20.0, 31.0, 7.0, 12.5], [0.011, 0.012, 0.013, 0.0145]]} : f32[3, 4]
  %axis = Const {value = 0}
  %c = GatherV2(%table, %rows, %axis)
  %filter = Const {value = [0.5, -20.0, 0.25, 31.0, 0.0, 7.0, -1.0, 12.5, 0.3, 9.0, 0.7, -4.0, 0.1, 3.0, -0.6, 1.0]} : f32[2, 2, 2, 2]
  %d = Conv2D(%image, %filter) {strides = [1, 1, 1, 1], padding = "VALID"}
  %depthwise = Const {value = [0.5, -20.0, 0.25, 31.0, 0.0, 7.0, -1.0, 12.5, 0.3, 9.0, 0.7, -4.0, 0.1, 3.0, -0.6, 1.0]} : f32[2, 2, 2, 2]
  %e = DepthwiseConv2dNative(%image, %depthwise) {strides = [1, 1, 1, 1], padding = "VALID"}
  %backward = Const {value = [0.5, -20.0, 0.25, 31.0, 0.0, 7.0, -1.0, 12.5, 0.3, 9.0, 0.7, -4.0, 0.1, 3.0, -0.6, 1.0]} : f32[2, 2, 2, 2]
  %sizes = Const {value = [1, 4, 4, 2]}
  %f = Conv2DBackpropInput(%sizes, %backward, %image) {strides = [1, 1, 1, 1], padding = "VALID"}
  fetch %a, %b, %c, %d, %e, %f
}
