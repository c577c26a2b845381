// run: resource-to-ref
graph() {
  %v = VarHandleOp {dtype = f32, shape = shape[]}
  %y = StatefulPartitionedCall(%v) {f = @read, Tout = [f32]}
  fetch %y
}

function @read(%handle: resource[]) {
  %value = ReadVariableOp(%handle) {dtype = f32}
  fetch %value
}
