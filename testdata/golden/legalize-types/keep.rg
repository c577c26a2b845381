// run: legalize-types(keep=[buckets])
// target: tf-1.3
// unchecked: the shape is too large to run
graph(%x: f32[?]) {
  %buckets = Const {value = [5000000000]} : i64[1]
  // skipped: `keep` names it
  %y = Reshape(%x, %buckets)
  fetch %y
}
