// run: legalize-ops
// target: tf-1.3
// An `Assert` keeps the check of the indices.
graph(%x: f32[3, 2], %rows: f32[2, 2]) {
  %at = Const {value = [[2], [0]]} : i32[2, 1]
  %set = TensorScatterUpdate(%x, %at, %rows)
  %less = TensorScatterSub(%x, %at, %rows)
  fetch %set, %less
}
