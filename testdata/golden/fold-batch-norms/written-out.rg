// run: fold-batch-norms, dce
graph(%x: f32[?, 3]) {
  %w = Const {value = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]} : f32[2, 3]
  %p = Const {value = [2.0, -0.5]} : f32[2]
  %product = MatMul(%x, %w) {transpose_b = true}
  %biased = AddV2(%p, %product)
  %scaled = Mul(%p, %biased)
  %shifted = Add(%scaled, %p)
  %epsilon = Const {value = 1e-9} : f32[]
  // skipped: may be an epsilon
  %y = Add(%shifted, %epsilon)
  fetch %y
}
