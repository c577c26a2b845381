// run: unfreeze
graph(%x: f32[1, 2]) {
  %w = Const {value = [[1.0, 2.0], [3.0, 4.0]]} : f32[2, 2]
  %bias = Const {value = [0.5, 0.25]} : f32[2]
  // kept: a scalar is no weight
  %half = Const {value = 0.5} : f32[]
  // kept: nor are integers
  %shape = Const {value = [2, 1]} : i32[2]
  %product = MatMul(%x, %w)
  %sum = BiasAdd(%product, %bias)
  %scaled = Mul(%sum, %half)
  %y = Reshape(%scaled, %shape)
  fetch %y, %bias
}
