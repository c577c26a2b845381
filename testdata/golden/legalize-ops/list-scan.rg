// run: legalize-ops
// target: tf-1.3
// feed: x = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]] : f32[3, 2]
// The input stays a tensor, the output is noted in arrays, and what only a gradient would read goes.
graph(%x: f32[?, 2]) {
  %zero = Const {value = 0} : i32[]
  %none = Const {value = -1} : i32[]
  %row = Const {value = [2]} : i32[1]
  %rows = TensorListFromTensor(%x, %row)
  %count = TensorListLength(%rows)
  %blank = TensorListReserve(%row, %count) {element_dtype = f32}
  %tape = EmptyTensorList(%none, %none) {element_dtype = variant}
  %loop = StatelessWhile(%zero, %count, %rows, %blank, %tape) {cond = @below, body = @step}
  %y = TensorListStack(%loop:3, %row) {element_dtype = f32}
  fetch %y
}
function @below(%i: i32[], %count: i32[], %rows: variant[], %out: variant[], %tape: variant[]) {
  %less = Less(%i, %count)
  fetch %less
}
function @step(%i: i32[], %count: i32[], %rows: variant[], %out: variant[], %tape: variant[]) {
  %one = Const {value = 1} : i32[]
  %none = Const {value = -1} : i32[]
  %next = Add(%i, %one)
  %item = TensorListGetItem(%rows, %i, %none) {element_dtype = f32}
  %square = Square(%item)
  %written = TensorListSetItem(%out, %i, %square)
  %kept = OptionalFromValue(%item)
  %longer = TensorListPushBack(%tape, %kept)
  fetch %next, %count, %rows, %written, %longer
}
