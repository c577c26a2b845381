// run: state-to-io
graph(%x: f32[], %flag: bool[]) {
  %h = VariableV2 {dtype = f32, shape = shape[]}
  %switch = RefSwitch(%h, %flag)
  %add = AssignAdd(%switch:1, %x)
  %y = Merge(%switch, %add)
  fetch %y
}
