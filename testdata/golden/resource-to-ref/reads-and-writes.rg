// run: resource-to-ref
// saved: v = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %v = VarHandleOp {dtype = f32, shape = shape[2]}
  %used_in_time = ReadVariableOp(%v) {dtype = f32}
  %used_late = ReadVariableOp(%v) {dtype = f32}
  %next = Add(%used_in_time, %x)
  %store = AssignVariableOp(%v, %next) after(%used_late)
  %handle = Identity(%v) after(%store)
  %rows = Const {value = [1, 0]} : i32[2]
  %scatter = ResourceScatterAdd(%handle, %rows, %x)
  %new = ResourceGather(%v, %rows) after(%scatter) {dtype = f32}
  %y = Sub(%new, %used_late)
  // kept: a table is no variable
  %table = HashTableV2 {key_dtype = i64, value_dtype = f32}
  fetch %y
}
