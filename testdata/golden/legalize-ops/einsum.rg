// run: legalize-ops
// target: tf-1.3
graph(%x: f32[?, 3, 4], %w: f32[4, 2, 5], %square: f32[3, 3]) {
  %heads = Einsum(%x, %w) {equation = "abc,cde->adbe"}
  %diagonal = Einsum(%square) {equation = "ii->i"}
  fetch %heads, %diagonal
}
