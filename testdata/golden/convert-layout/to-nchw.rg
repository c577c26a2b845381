// run: convert-layout(to=NCHW)
graph(%x: f32[1, 3, 4, 2], %volume: f32[1, 2, 3, 4, 2], %rows: f32[?, 2], %like: f32[1, 6, 4, 2]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375, 0.375, -0.625, 1.125, 0.125]} : f32[2, 1, 2, 2]
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %sizes = Const {value = [1, 6, 4, 2]}
  %up = Conv2DBackpropInput(%sizes, %w, %x) {strides = [1, 2, 1, 1], padding = "SAME"}
  %measured = Shape(%like)
  %again = Conv2DBackpropInput(%measured, %w, %up) {strides = [1, 1, 1, 1], padding = "SAME"}
  %y = BiasAdd(%again, %bias)

  %cube = Const {value = [-1.125, 0.625, -0.375, 1.375]} : f32[1, 2, 1, 2, 1]
  %solid = Conv3D(%volume, %cube) {strides = [1, 1, 1, 2, 1], padding = "VALID"}
  %z = AvgPool3D(%solid) {ksize = [1, 2, 1, 1, 1], strides = [1, 1, 1, 1, 1], padding = "VALID"}

  // skipped: it is not of an image
  %dense = BiasAdd(%rows, %bias)
  fetch %y, %z, %dense
}
