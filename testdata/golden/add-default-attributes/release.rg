// run: add-default-attributes(target=tf-1.15)
// `grad_a` and `grad_b` are later than the release.
graph(%x: f32[2, 2]) {
  %y = MatMul(%x, %x) {transpose_b = true}
  // kept: it has no defaults
  %z = Neg(%y)
  fetch %z
}
