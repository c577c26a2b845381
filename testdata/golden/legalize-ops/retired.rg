// run: legalize-ops
// target: tf-2.21
// unchecked: TensorFlow 2.21 cannot run `TopK`, so the interpreter has no record to follow
// `TopK` was retired in version 7, and `BatchMatrixDiag` only in 14.
versions(producer = 10)
graph(%x: f32[2, 3]) {
  %best = TopK(%x) {k = 2}
  %square = BatchMatrixDiag(%x)
  fetch %best, %best:1, %square
}
