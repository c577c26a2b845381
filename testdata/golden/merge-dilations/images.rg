// run: merge-dilations
// target: tf-1.15
graph(%x: f32[?, 5, 6, 1]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125, -0.875, 0.875, -0.125, -1.125]} : f32[3, 2, 1, 2]
  %block = Const {value = [2, 3]}
  %paddings = Const {value = [[2, 3], [1, 2]]}
  %crops = Const {value = [[0, 1], [0, 0]]}
  %phases = SpaceToBatchND(%x, %block, %paddings)
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %variance = Const {value = [0.5, 2.0]}
  %conv = Conv2D(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %normal = FusedBatchNorm(%conv, %bias, %bias, %bias, %variance) {is_training = false}
  %scaled = Mul(%bias, %normal)
  %active = Relu(%scaled)
  %y = BatchToSpaceND(%active, %block, %crops)

  %deep = DepthwiseConv2dNative(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: CPU kernels do not dilate
  %of_deep = BatchToSpaceND(%deep, %block, %crops)

  %fetched = Conv2D(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: has other users
  %of_fetched = BatchToSpaceND(%fetched, %block, %crops)

  %more = Const {value = [[3, 0], [0, 0]]}
  %cut = Conv2D(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: do not exceed the crops
  %of_cut = BatchToSpaceND(%cut, %block, %more)

  %by_row = Const {value = [-1.125, 0.625, -0.375]} : f32[3, 1, 1]
  %plain = Conv2D(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %uneven = Mul(%plain, %by_row)
  // skipped: treat all pixels alike
  %of_uneven = BatchToSpaceND(%uneven, %block, %crops)
  fetch %y, %of_deep, %fetched, %of_fetched, %of_cut, %of_uneven
}
