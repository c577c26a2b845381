// run: merge-pads
graph(%x: f32[1, 1, 3, 1]) {
  %w = Const {value = [inf, 1.0, 2.0]} : f32[1, 3, 1, 1]
  %margins = Const {value = [[0, 0], [0, 0], [1, 1], [0, 0]]}
  %padded = Pad(%x, %margins)
  // skipped: may not be finite
  %y = DepthwiseConv2dNative(%padded, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  fetch %y
}
