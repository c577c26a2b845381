// run: simplify-layout
// Dense layers on a sequence. The second measures the result of the first.
graph(%x: f32[?, ?, 2]) {
  %w = Const {value = [-1.125, 0.625, -0.375, 1.375]} : f32[2, 2]
  %bias = Const {value = [-1.125, 0.625]} : f32[2]
  %free = Const {value = [0, 1]}
  %zero = Const {value = 0}
  %units = Const {value = [2]}
  %rows = Const {value = [-1, 2]}
  %shape1 = Shape(%x)
  %leading1 = GatherV2(%shape1, %free, %zero)
  %sizes1 = ConcatV2(%leading1, %units, %zero)
  %flat1 = Reshape(%x, %rows)
  %product1 = MatMul(%flat1, %w)
  %full1 = Reshape(%product1, %sizes1)
  %biased1 = BiasAdd(%full1, %bias)
  %active1 = Relu(%biased1)
  %shape2 = Shape(%active1)
  %leading2 = GatherV2(%shape2, %free, %zero)
  %sizes2 = ConcatV2(%leading2, %units, %zero)
  %flat2 = Reshape(%active1, %rows)
  %product2 = MatMul(%flat2, %w)
  %full2 = Reshape(%product2, %sizes2)
  // kept: nothing cancels after it
  %y = BiasAdd(%full2, %bias)
  fetch %y
}
