// run: legalize-types(lossy)
// target: tf-1.3
// tolerance: 0.00001
graph(%x: f64[1, 3, 3, 1], %w: f64[2, 2, 1, 1]) {
  %y = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // kept: the target has this kernel
  %z = Tanh(%y)
  fetch %z
}
