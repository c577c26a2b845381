// run: legalize-types
// target: tf-1.3
// As int32, the constant would wrap to 4.
graph(%x: f32[?, ?]) {
  %shape = Const {value = [-1, 4294967300]} : i64[2]
  %y = Reshape(%x, %shape)
  fetch %y
}
