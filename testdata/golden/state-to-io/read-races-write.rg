// run: state-to-io
graph(%x: f32[]) {
  %h = VarHandleOp {dtype = f32, shape = shape[]}
  %store = AssignVariableOp(%h, %x)
  %y = ReadVariableOp(%h) {dtype = f32}
  fetch %y
  target %store
}
