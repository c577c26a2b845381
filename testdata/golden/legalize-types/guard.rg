// run: legalize-types(guard)
// target: tf-1.3
// feed: shape = [3, 2] : i64[2]
graph(%x: f32[6], %shape: i64[2]) {
  %y = Reshape(%x, %shape)
  // What is known to fit needs no guard.
  %fixed = Const {value = [2, 3]} : i64[2]
  %z = Reshape(%x, %fixed)
  fetch %y, %z
}
