// run: legalize-ops
// target: tf-1.3
// Defaults and hints go. `Truncate` changes how a float is narrowed, so there it is spelt out.
graph(%x: f32[2, 2]) {
  %product = MatMul(%x, %x) {grad_a = true, grad_b = false, transpose_a = false}
  %same = Equal(%x, %product) {incompatible_shape_error = false}
  %whole = Cast(%x) {DstT = i32, Truncate = true}
  %half = Cast(%x) {DstT = f16, Truncate = true}
  fetch %product, %same, %whole, %half
}
