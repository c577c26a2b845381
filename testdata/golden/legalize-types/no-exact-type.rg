// run: legalize-types
// target: tf-1.3
// Near misses: nothing that the target has gives the same results, except where ranges prove it.
graph(%x: f64[1, 3, 3, 1], %w: f64[2, 2, 1, 1], %n: i64[2, 2], %small: i8[2, 2], %ids: i32[2, 2, 1, 1]) {
  // skipped: legalize-types(lossy)
  %y = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  // skipped: legalize-types(lossy)
  %square = MatMul(%n, %n)
  // skipped: no type that the target has
  %blurred = Conv2D(%ids, %ids) {strides = [1, 1, 1, 1], padding = "SAME"}
  %wide = Cast(%small) {DstT = i64}
  %proven = MatMul(%wide, %wide)
  fetch %y, %square, %blurred, %proven
}
