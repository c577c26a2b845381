// run: merge-dilations
graph(%x: f32[?, 5, 6, 1]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125, -0.875, 0.875, -0.125, -1.125]} : f32[3, 2, 1, 2]
  %block = Const {value = [2, 3]}
  %paddings = Const {value = [[2, 3], [1, 2]]}
  %crops = Const {value = [[0, 1], [0, 0]]}
  %phases = SpaceToBatchND(%x, %block, %paddings)
  %conv = Conv2D(%phases, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: dilations need a newer
  %y = BatchToSpaceND(%conv, %block, %crops)
  fetch %y
}
