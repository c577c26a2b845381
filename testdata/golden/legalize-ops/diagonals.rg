// run: legalize-ops
// target: tf-1.3
graph(%x: f32[2, 3], %k: i32[]) {
  %zero = Const {value = 0.0} : f32[]
  %main = Const {value = 0} : i32[]
  %plain = MatrixDiagPartV3(%x, %main, %zero)
  %range = Const {value = [-1, 1]} : i32[2]
  %band = MatrixDiagPartV3(%x, %range, %zero)
  %some = Sub(%k, %k)
  // skipped: its `k` is not constant
  %unknown = MatrixDiagPartV3(%x, %some, %zero)
  fetch %plain, %band, %unknown
}
