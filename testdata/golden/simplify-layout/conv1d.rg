// run: simplify-layout
// Keras's causal Conv1D layers, of unknown batch and length.
graph(%x: f32[?, ?, 2]) {
  %height = Const {value = -3}
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125]} : f32[1, 2, 2, 2]
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %causal = Const {value = [[0, 0], [1, 0], [0, 0]]}
  %padded1 = Pad(%x, %causal)
  %image1 = ExpandDims(%padded1, %height)
  %conv1 = Conv2D(%image1, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %row1 = Squeeze(%conv1) {squeeze_dims = [-3]}
  %biased1 = BiasAdd(%row1, %bias)
  %active1 = Relu(%biased1)
  %padded2 = Pad(%active1, %causal)
  %image2 = ExpandDims(%padded2, %height)
  %conv2 = Conv2D(%image2, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %row2 = Squeeze(%conv2) {squeeze_dims = [-3]}
  // kept: nothing cancels after it
  %y = BiasAdd(%row2, %bias)
  fetch %y
}
