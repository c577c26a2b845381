// run: inflate-filters
graph(%x: f32[1, 5, 5, 1], %given: f32[2, 2, 1, 1]) {
  %w = Const {value = [0.5, -1.0, 2.0, 0.25]} : f32[2, 2, 1, 1]
  %dilated = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "SAME", dilations = [1, 2, 3, 1]}

  %block = Const {value = [2, 2]}
  %paddings = Const {value = [[1, 2], [1, 2]]}
  %crops = Const {value = [[0, 1], [0, 1]]}
  %apart = SpaceToBatchND(%x, %block, %paddings)
  %phases = DepthwiseConv2dNative(%apart, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %same = BatchToSpaceND(%phases, %block, %crops)
  %none = Const {value = [[0, 0], [0, 0]]}
  %more = Conv2D(%apart, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %padded = BatchToSpaceND(%more, %block, %none)

  // skipped: not a constant
  %fed = Conv2D(%x, %given) {strides = [1, 1, 1, 1], padding = "SAME", dilations = [1, 2, 2, 1]}
  fetch %dilated, %same, %padded, %fed
}
