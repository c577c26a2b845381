// run: convert-layout
graph(%x: f32[?, 2, 6, 8], %any: f32[*]) {
  // feed: any = [[1.0, 2.0]] : f32[1, 2]
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125]} : f32[2, 1, 2, 2]
  %each = Const {value = [-1.125, 0.625, -0.375, 1.375]} : f32[2, 1, 2, 1]
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %variance = Const {value = [0.5, 2.0]}
  %stem = Conv2D(%x, %w) {strides = [1, 1, 1, 2], padding = "EXPLICIT", explicit_paddings = [0, 0, 0, 0, 1, 0, 0, 0], data_format = "NCHW"}
  %normal = FusedBatchNormV3(%stem, %bias, %bias, %bias, %variance) {is_training = false, data_format = "NCHW"}
  %trunk = Relu(%normal)
  %dilated = Conv2D(%trunk, %w) {strides = [1, 1, 1, 1], dilations = [1, 1, 2, 1], padding = "SAME", data_format = "NCHW"}
  %biased = BiasAdd(%dilated, %bias) {data_format = "NCHW"}
  %deep = DepthwiseConv2dNative(%biased, %each) {strides = [1, 1, 1, 1], padding = "SAME", data_format = "NCHW"}
  %sum = Add(%deep, %trunk)
  %folded = SpaceToDepth(%sum) {block_size = 2, data_format = "NCHW"}
  %pooled = MaxPool(%folded) {ksize = [1, 1, 2, 1], strides = [1, 1, 2, 1], padding = "SAME", data_format = "NCHW"}
  %spatial = Const {value = [2, 3]}
  %y = Mean(%pooled, %spatial)

  // skipped: its rank is not known
  %open = BiasAdd(%any, %bias) {data_format = "NCHW"}
  fetch %y, %open
}
