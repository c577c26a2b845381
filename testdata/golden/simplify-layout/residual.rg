// run: simplify-layout
// Channels first, with a pair of transposes around each convolution. One stays at each end.
graph(%x: f32[?, 2, 4, 3]) {
  %last = Const {value = [0, 2, 3, 1]}
  %first = Const {value = [0, 3, 1, 2]}
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375]} : f32[1, 1, 2, 2]
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %scale = Const {value = [-1.125, 0.625]} : f32[2, 1, 1]
  %margins = Const {value = [[0, 0], [0, 0], [1, 0], [0, 2]]}

  // kept: the input keeps its layout
  %in1 = Transpose(%x, %last)
  %conv1 = Conv2D(%in1, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %out1 = Transpose(%conv1, %first)
  %biased = BiasAdd(%out1, %bias) {data_format = "NCHW"}
  %padded = Pad(%biased, %margins)
  %trunk = Relu(%padded)
  %in2 = Transpose(%trunk, %last)
  %conv2 = Conv2D(%in2, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %out2 = Transpose(%conv2, %first)
  %scaled = Mul(%out2, %scale)
  %sum = Add(%scaled, %trunk)
  %y = Relu(%sum)
  fetch %y
}
