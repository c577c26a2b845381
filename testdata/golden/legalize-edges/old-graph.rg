// run: legalize-edges
// target: tf-1.15
versions(producer = 134)
graph(%x: f32[4], %y: f32[4]) {
  // kept: the graph grew up with this kernel
  %both = Maximum(%x, %y)
  fetch %both
}
