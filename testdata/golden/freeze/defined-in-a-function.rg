// run: freeze
graph() {
  %y = layer() : f32[]
  fetch %y
}

function @layer() {
  %handle = VarHandleOp {dtype = f32, shape = shape[], shared_name = "w"}
  %read = ReadVariableOp(%handle) {dtype = f32}
  fetch %read
}
