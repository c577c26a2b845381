// run: merge-pads
// target: tf-1.15
graph(%x: f32[?, 4, 5, 1], %sequence: f32[1, ?, 1]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375]} : f32[2, 2, 1, 1]
  %margins = Const {value = [[0, 0], [2, 0], [1, 3], [0, 0]]}
  %zero = Const {value = 0.0}
  %padded = PadV2(%x, %margins, %zero)
  %valid = Conv2D(%padded, %w) {strides = [1, 2, 2, 1], padding = "VALID"}
  %same = Conv2D(%padded, %w) {strides = [1, 1, 1, 1], padding = "SAME"}
  // skipped: explicit paddings need a newer
  %deep = DepthwiseConv2dNative(%padded, %w) {strides = [1, 1, 1, 1], padding = "VALID"}

  %minus_zero = Const {value = -0.0}
  %signed = PadV2(%x, %margins, %minus_zero)
  // skipped: does not fill with zeros
  %of_signed = Conv2D(%signed, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: different values
  %framed = Pad(%signed, %margins)

  %batch = Const {value = [[1, 0], [0, 0], [0, 0], [0, 0]]}
  %longer = Pad(%x, %batch)
  // skipped: the batch or the channels
  %of_longer = Conv2D(%longer, %w) {strides = [1, 1, 1, 1], padding = "VALID"}

  %taps = Const {value = [-1.125, 0.625, -0.375]} : f32[1, 3, 1, 1]
  %past = Const {value = [[0, 0], [2, 0], [0, 0]]}
  %height = Const {value = 1}
  %delayed = Pad(%sequence, %past)
  %image = ExpandDims(%delayed, %height)
  %causal = Conv2D(%image, %taps) {strides = [1, 1, 1, 1], padding = "VALID"}
  fetch %padded, %valid, %same, %deep, %of_signed, %framed, %of_longer, %causal
}
