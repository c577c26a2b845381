// run: merge-pads
// Without a target, this graph may need nothing newer than 1.3.
graph(%even: f32[?, 4, 6, 1], %open: f32[1, ?, ?, 1], %unknown: f32[3, 3, 1, 1], %volume: f32[1, 3, 3, 3, 1]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125, -0.875]} : f32[3, 3, 1, 1]
  %after = Const {value = [[0, 0], [0, 1], [0, 1], [0, 0]]}
  %before = Const {value = [[0, 0], [1, 0], [1, 0], [0, 0]]}
  %even_padded = Pad(%even, %after)
  %strided = DepthwiseConv2dNative(%even_padded, %w) {strides = [1, 2, 2, 1], padding = "VALID"}

  %half = Pad(%open, %after)
  %whole = Pad(%half, %before)
  %dense = Conv2D(%whole, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: explicit paddings need a newer
  %by_parity = Conv2D(%whole, %w) {strides = [1, 2, 2, 1], padding = "VALID"}
  // skipped: may not be finite
  %fed_weights = Conv2D(%whole, %unknown) {strides = [1, 1, 1, 1], padding = "VALID"}
  // kept: it counts the zeros
  %mean = AvgPool(%whole) {ksize = [1, 3, 3, 1], strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: a zero could be the maximum
  %signed = MaxPool(%whole) {ksize = [1, 3, 3, 1], strides = [1, 1, 1, 1], padding = "VALID"}

  %active = Relu(%even)
  %active_padded = Pad(%active, %after)
  %pooled = MaxPool(%active_padded) {ksize = [1, 3, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"}

  %cube = Const {value = [-1.125, 0.625, -0.375]} : f32[3, 1, 1, 1, 1]
  %depth = Const {value = [[0, 0], [1, 1], [0, 0], [0, 0], [0, 0]]}
  %volume_padded = Pad(%volume, %depth)
  %solid = Conv3D(%volume_padded, %cube) {strides = [1, 1, 1, 1, 1], padding = "VALID"}
  fetch %strided, %dense, %by_parity, %fed_weights, %mean, %signed, %pooled, %solid
}
