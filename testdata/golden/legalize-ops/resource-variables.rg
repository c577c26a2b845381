// run: legalize-ops
// target: tf-1.3
// saved: w = [[1.0, 2.0], [3.0, 4.0]] : f32[2, 2]
graph {
  %w = VarHandleOp {dtype = f32, shape = shape[2, 2], shared_name = "w"}
  %places = Const {value = [[1, 0]]} : i32[1, 2]
  %columns = Const {value = [1, 0]} : i32[2]
  %one = ResourceGather(%w, %columns) {dtype = f32, batch_dims = 1}
  %shape = VariableShape(%w)
  // kept: the target has it
  %rows = ResourceGather(%w, %places) {dtype = f32}
  fetch %one, %shape, %rows
}
