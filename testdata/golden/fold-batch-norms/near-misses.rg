// run: fold-batch-norms
graph(%x: f32[?, 2, 2, 2], %fed: f32[2]) {
  %filter = Const {value = [[[[1.0, 2.0], [3.0, 4.0]]]]} : f32[1, 1, 2, 2]
  %p = Const {value = [3.0, 15.0]} : f32[2]
  %conv = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %first = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  // skipped: it uses the statistics of the batch
  %training = FusedBatchNorm(%first, %p, %p, %p, %p)
  // skipped: has other users
  %shared = FusedBatchNorm(%conv, %p, %p, %p, %p) {is_training = false}
  %second = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  // skipped: its parameters are not constants
  %varying = FusedBatchNorm(%second, %fed, %p, %p, %p) {is_training = false}
  %third = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  // skipped: its layout is not the layer's
  %turned = FusedBatchNorm(%third, %p, %p, %p, %p) {is_training = false, data_format = "NCHW"}
  %fourth = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %large = Const {value = 3e38} : f32[]
  // skipped: would not be finite
  %overflow = Mul(%fourth, %large)
  fetch %conv, %training, %shared, %varying, %turned, %overflow
}
