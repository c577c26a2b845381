// run: merge-dilations
// The weights are not known to be finite, so the causal padding stays a `Pad`.
versions(producer = 134)
graph(%x: f32[2, ?, 1], %w: f32[1, 2, 1, 2]) {
  %zero = Const {value = 0}
  %one = Const {value = 1}
  %rate = Const {value = 4}
  %shape = Shape(%x)
  %length = GatherV2(%shape, %one, %zero)
  %over = FloorMod(%length, %rate)
  %lacking = Sub(%rate, %over)
  %extra = FloorMod(%lacking, %rate)
  %padding = Pack(%rate, %extra)
  %paddings = Pack(%padding)
  %crop = Pack(%zero, %extra)
  %crops = Pack(%crop)
  %block = Const {value = [4]}
  %phases = SpaceToBatchND(%x, %block, %paddings)
  %image = ExpandDims(%phases, %one)
  %conv = Conv2D(%image, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %row = Squeeze(%conv) {squeeze_dims = [1]}
  %y = BatchToSpaceND(%row, %block, %crops)
  fetch %y
}
