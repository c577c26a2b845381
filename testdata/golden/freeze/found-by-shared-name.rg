// run: freeze
// saved: w = 2.0 : f32[]
graph() {
  %w = VarHandleOp {dtype = f32, shape = shape[], shared_name = "w"}
  %y = layer() : f32[]
  fetch %y
}

function @layer() {
  %handle = VarHandleOp {dtype = f32, shape = shape[], shared_name = "w"}
  %read = ReadVariableOp(%handle) {dtype = f32}
  fetch %read
}
