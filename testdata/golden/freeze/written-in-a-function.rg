// run: freeze
// saved: carry = 0.0 : f32[]
// No output waits for the write, but the next call reads what it stored.
graph(%x: f32[]) {
  %carry = VarHandleOp {dtype = f32, shape = shape[]}
  %y = StatefulPartitionedCall(%x, %carry) {f = @cell, Tout = [f32]}
  fetch %y
}

function @cell(%x: f32[], %state: resource[]) {
  %old = ReadVariableOp(%state) {dtype = f32}
  %new = Add(%old, %x)
  %store = AssignVariableOp(%state, %new)
  fetch %new
}
