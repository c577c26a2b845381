// run: state-to-io
// Without a checkpoint the initializer gives the first state. It keeps the variable that it needs.
graph(%x: f32[2]) {
  %sum = VarHandleOp {dtype = f32, shape = shape[2]}
  %ones = Const {value = 1.0} : f32[2]
  // kept: callers run it
  %sum/Assign = AssignVariableOp(%sum, %ones)
  %add = AssignAddVariableOp(%sum, %x)
  %y = ReadVariableOp(%sum) after(%add) {dtype = f32}
  fetch %y
  init %sum/Assign
}
