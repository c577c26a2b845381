// run: legalize-ops
// target: tf-2.21
// `TopK` was retired in version 7, and `BatchMatrixDiag` only in 14.
versions(producer = 10)
graph(%x: f32[2, 3]) {
  %best = TopK(%x) {k = 2}
  %square = BatchMatrixDiag(%x)
  fetch %best, %best:1, %square
}
