// run: freeze
// saved: state = 1.0 : f32[]
graph(%x: f32[]) {
  %state = VarHandleOp {dtype = f32, shape = shape[], shared_name = "state"}
  %alias = VarHandleOp {dtype = f32, shape = shape[], shared_name = "state"}
  %read = ReadVariableOp(%state) {dtype = f32}
  %store = AssignVariableOp(%alias, %x) after(%read)
  %y = Identity(%read) after(%store)
  fetch %y
}
