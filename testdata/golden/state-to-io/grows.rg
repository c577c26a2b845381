// run: state-to-io
// saved: seen = [1.0] : f32[1]
graph(%x: f32[2]) {
  %seen = VarHandleOp {dtype = f32, shape = shape[1]}
  %old = ReadVariableOp(%seen) {dtype = f32}
  %axis = Const {value = 0} : i32[]
  %y = ConcatV2(%old, %x, %axis)
  %store = AssignVariableOp(%seen, %y)
  fetch %y
  target %store
}
