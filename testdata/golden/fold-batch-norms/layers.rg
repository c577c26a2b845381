// run: fold-batch-norms, dce
graph(%x: f32[1, 2, 2, 3], %volume: f32[1, 2, 2, 2, 1], %rows: f32[?, 2]) {
  %p = Const {value = [3.0, -1.5]} : f32[2]
  %q = Const {value = [0.5, 2.0]} : f32[2]
  %sizes = Const {value = [1, 4, 4, 2]} : i32[4]
  %filter = Const {value = [[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [[7.0, 8.0, 9.0], [1.0, 0.0, 2.0]]]]} : f32[1, 2, 2, 3]
  %up = Conv2DBackpropInput(%sizes, %filter, %x) {strides = [1, 2, 2, 1], padding = "SAME"}
  %transposed = FusedBatchNorm(%up, %p, %q, %p, %q) {is_training = false}

  %cube = Const {value = [[[[[1.0, 2.0]]]]]} : f32[1, 1, 1, 1, 2]
  %conv = Conv3D(%volume, %cube) {strides = [1, 1, 1, 1, 1], padding = "SAME"}
  %deep = Sub(%q, %conv)

  %matrix = Const {value = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]} : f32[3, 2]
  %batched = BatchMatMulV2(%x, %matrix)
  %dense = Mul(%batched, %p)

  %small = Const {value = [[1e-20, 1.0], [2e-20, 1.0]]} : f32[2, 2]
  %product = MatMul(%rows, %small)
  %tiny = Const {value = [1e-25, 1.0]} : f32[2]
  // skipped: would underflow
  %faint = Mul(%product, %tiny)

  %plain = MatMul(%rows, %small)
  %zeros = Const {value = 0.0} : f32[2]
  %unbiased = BiasAdd(%plain, %zeros)

  %shared = Const {value = 1.0} : f32[2, 400000]
  %left = MatMul(%rows, %shared)
  %right = MatMul(%unbiased, %shared)
  %two = Const {value = 2.0} : f32[]
  // skipped: would have to be copied
  %doubled = Mul(%left, %two)
  fetch %transposed, %deep, %dense, %faint, %doubled, %right
}
