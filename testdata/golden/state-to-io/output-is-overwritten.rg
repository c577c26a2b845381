// run: state-to-io
graph(%x: f32[]) {
  %h = VariableV2 {dtype = f32, shape = shape[]}
  %y = Identity(%h)
  %add = AssignAdd(%h, %x) after(%y)
  fetch %y
  target %add
}
