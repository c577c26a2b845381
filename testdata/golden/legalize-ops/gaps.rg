// run: legalize-ops
// target: tf-1.3
// With two columns left over, the old kernel starts at the second. One left over does no harm.
versions(producer = 2474)

graph(%x: f32[1, 4, 6, 2], %w: f32[3, 1, 2, 2]) {
  %sparse = Conv2D(%x, %w) {strides = [1, 1, 3, 1], padding = "SAME"}
  %usual = Conv2D(%x, %w) {strides = [1, 2, 2, 1], padding = "SAME"}
  fetch %sparse, %usual
}
