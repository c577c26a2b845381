// run: state-to-io
graph(%x: f32[]) {
  %h = VarHandleOp {dtype = f32, shape = shape[]}
  %store = AssignVariableOp(%h, %x)
  %add = AssignAddVariableOp(%h, %x)
  %y = ReadVariableOp(%h) after(%store, %add) {dtype = f32}
  fetch %y
}
