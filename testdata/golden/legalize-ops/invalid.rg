// run: legalize-ops
// target: tf-1.3
// unchecked: the graph is invalid
// The older ops would accept these operands.
graph(%x: f32[2, 3], %y: f32[1, 3]) {
  // skipped: TensorFlow would reject it
  %places = LowerBound(%x, %y)
  fetch %places
}
