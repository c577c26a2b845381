// run: ref-to-resource
graph(%x: f32[2]) {
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %shape = Const {value = [2, 1]} : i32[2]
  %column = Reshape(%v, %shape)
  %add = AssignAdd(%v, %x) after(%column)
  %y = Neg(%column) after(%add)
  fetch %y
}
