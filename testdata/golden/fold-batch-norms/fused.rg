// run: fold-batch-norms, dce
// Two convolutions share a filter, one has a bias, and the depthwise one has a multiplier.
graph(%x: f32[?, 2, 2, 2]) {
  %filter = Const {value = [[[[1.0, 2.0], [3.0, 4.0]]]]} : f32[1, 1, 2, 2]
  %p = Const {value = [3.0, 15.0]} : f32[2]
  %q = Const {value = [1.0, -2.0]} : f32[2]
  %plain = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %a = FusedBatchNorm(%plain, %q, %p, %q, %p) {is_training = false, epsilon = 1.0}
  %conv = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %biased = BiasAdd(%conv, %p)
  %b = FusedBatchNormV3(%biased, %p, %q, %q, %p) {is_training = false, epsilon = 1.0}
  %r = Const {value = [0.0, 3.0, 15.0, 63.0]} : f32[4]
  %depthwise = DepthwiseConv2dNative(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %c = FusedBatchNormV2(%depthwise, %r, %r, %r, %r) {is_training = false, epsilon = 1.0}
  fetch %a, %b, %c
}
