// run: fold-batch-norms, dce
graph(%x: f32[?, 2, 2, 2]) {
  %filter = Const {value = [[[[1.0, 2.0], [3.0, 4.0]]]]} : f32[1, 1, 2, 2]
  %p = Const {value = [3.0, 15.0]} : f32[2]
  %column = Const {value = [[[2.0]], [[3.0]]]} : f32[2, 1, 1]
  %conv = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME", data_format = "NCHW"}
  %norm = FusedBatchNorm(%conv, %p, %p, %p, %p) {is_training = false, epsilon = 1.0, data_format = "NCHW"}
  %scaled = Mul(%norm, %column)
  // skipped: not one value for each channel
  %across = Mul(%scaled, %p)
  fetch %across
}
