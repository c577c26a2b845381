// run: fold-branches, dce
// saved: v = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %yes = Const {value = true} : bool[]
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %ref = RefSwitch(%v, %yes)
  %switch = Switch(%x, %yes)
  %update = AssignAdd(%ref:1, %switch:1)
  %y = Merge(%switch, %update)
  fetch %y
}
