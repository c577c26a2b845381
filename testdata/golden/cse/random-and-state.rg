// run: cse
// unchecked: the variables have no saved values
graph() {
  %shape = Const {value = [2]} : i32[1]
  %a = RandomUniform(%shape) {dtype = f32}
  %b = RandomUniform(%shape) {dtype = f32}
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %w = VariableV2 {dtype = f32, shape = shape[2]}
  %once = AssignAdd(%v, %a)
  %twice = AssignAdd(%v, %a)
  %read = Neg(%w)
  %reread = Neg(%w)
  %y = AddN(%b, %once, %twice, %read, %reread)
  fetch %y
}
