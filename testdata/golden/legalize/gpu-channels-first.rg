// run: legalize
// target: tf-1.3+gpu
// The GPU takes channels first. Only a convolution that another rule has to rewrite gets them last.
graph(%x: f32[1, 2, 5, 5], %filter: f32[2, 2, 2, 2]) {
  // kept: the GPU runs it as it is
  %plain = Conv2D(%x, %filter) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]}
  %dilated = Conv2D(%plain, %filter) {data_format = "NCHW", dilations = [1, 1, 2, 2], padding = "VALID", strides = [1, 1, 1, 1]}
  fetch %dilated
}
