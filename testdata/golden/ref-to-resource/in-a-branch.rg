// run: ref-to-resource
// saved: v = 1.0 : f32[]
graph(%x: f32[], %flag: bool[]) {
  %v = VariableV2 {dtype = f32, shape = shape[]}
  %switch = RefSwitch(%v, %flag)
  %add = AssignAdd(%switch:1, %x)
  %chosen = Merge(%switch, %add)
  %y = Neg(%chosen)
  fetch %y
}
