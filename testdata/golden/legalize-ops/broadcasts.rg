// run: legalize-ops
// target: tf-1.3
// A vector condition picks columns here, and would pick rows in `Select`.
graph(%pick: bool[3], %x: f32[3, 3], %batch: f32[?, 2, 3], %stack: f32[1, 3, 2]) {
  %zero = Const {value = 0.0} : f32[]
  %chosen = SelectV2(%pick, %x, %zero)
  %shared = BatchMatMulV2(%batch, %x)
  %spread = BatchMatMulV2(%batch, %stack)
  fetch %chosen, %shared, %spread
}
