// run: freeze
// saved: table = [[1.0, 2.0], [3.0, 4.0]] : f32[2, 2]
// Two nodes stand for one variable, which is read in each way, and in a branch.
graph(%ids: i32[2], %p: bool[]) {
  %table = VarHandleOp {dtype = f32, shape = shape[2, 2], shared_name = "table"}
  %alias = VarHandleOp {dtype = f32, shape = shape[2, 2], shared_name = "table"}
  %switch = Switch(%table, %p)
  %then = Identity(%switch:1)
  %whole = ReadVariableOp(%then) {dtype = f32}
  %rows = ResourceGather(%switch, %ids) {dtype = f32}
  %y = Merge(%rows, %whole)
  %picked = ResourceGather(%alias, %ids) {dtype = f32, batch_dims = 1}
  %shape = VariableShape(%alias)
  %ready = VarIsInitializedOp(%table)
  fetch %y, %picked, %shape, %ready
}
