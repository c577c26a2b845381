// run: legalize-ops
// target: tf-1.15
// Only the caller knows that the convolution is grouped.
versions(producer = 2474)

graph(%x: f32[1, 2, 2, 2], %w: f32[1, 1, 1, 2]) {
  %y = PartitionedCall(%x, %w) {f = @convolve, Tout = [f32]}
  fetch %y
}
function @convolve(%x: f32[*], %w: f32[*]) {
  %y = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  fetch %y
}
