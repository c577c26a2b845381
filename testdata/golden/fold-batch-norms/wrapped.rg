// run: fold-batch-norms, dce
// As Keras writes a Conv1D, a dense layer on a sequence and a dilated convolution.
graph(%x: f32[?, 1, 4, 2], %rows: f32[6, 2], %blocks: f32[4, 2, 2, 2]) {
  %filter = Const {value = [[[[1.0, 2.0], [3.0, 4.0]]]]} : f32[1, 1, 2, 2]
  %p = Const {value = [3.0, -1.5]} : f32[2]
  %q = Const {value = [0.5, 2.0]} : f32[2]
  %conv = Conv2D(%x, %filter) {strides = [1, 1, 1, 1], padding = "SAME"}
  %squeezed = Squeeze(%conv) {squeeze_dims = [-3]}
  %biased = BiasAdd(%squeezed, %q)
  %centered = Sub(%biased, %p)
  %normalized = RealDiv(%centered, %q)
  %scaled = Mul(%normalized, %p)
  %sequence = Add(%scaled, %q)

  %matrix = Const {value = [[1.0, 2.0], [3.0, 4.0]]} : f32[2, 2]
  %product = MatMul(%rows, %matrix)
  %shape = Const {value = [2, -1, 2]} : i32[3]
  %reshaped = Reshape(%product, %shape)
  %dense = Mul(%reshaped, %p)

  %spaced = Conv2D(%blocks, %filter) {strides = [1, 1, 1, 1], padding = "VALID"}
  %block = Const {value = [2, 2]} : i32[2]
  %crops = Const {value = [[0, 1], [0, 0]]} : i32[2, 2]
  %image = BatchToSpaceND(%spaced, %block, %crops)
  %dilated = BatchNormWithGlobalNormalization(%image, %p, %q, %q, %p) {variance_epsilon = 0.001, scale_after_normalization = true}

  %other = MatMul(%rows, %matrix)
  %wide = Const {value = [2, 6]} : i32[2]
  %mixed = Reshape(%other, %wide)
  %column = Const {value = [[2.0], [3.0]]} : f32[2, 1]
  // skipped: the channels may get mixed
  %by_row = Mul(%mixed, %column)
  fetch %sequence, %dense, %dilated, %by_row
}
