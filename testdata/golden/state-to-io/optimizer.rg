// run: state-to-io
graph(%x: f32[]) {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %train = ResourceApplyGradientDescent(%w, %x, %x)
  %y = ReadVariableOp(%w) after(%train) {dtype = f32}
  fetch %y
}
