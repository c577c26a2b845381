// run: state-to-io
// saved: count = 5.0 : f32[]
// saved: weight = 3.0 : f32[]
graph(%x: f32[]) {
  %count = VariableV2 {dtype = f32, shape = shape[]}
  // kept: it is only read
  %weight = VariableV2 {dtype = f32, shape = shape[]}
  %one = Const {value = 1.0} : f32[]
  %tick = AssignAdd(%count, %one)
  %scaled = Mul(%x, %weight)
  %y = Mul(%scaled, %tick)
  %reset = Assign(%count, %one)
  fetch %y
}
