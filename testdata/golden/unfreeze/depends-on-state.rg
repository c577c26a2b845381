// run: unfreeze(only=["twice"])
// saved: count = 1.0 : f32[]
graph(%x: f32[]) {
  %count = VariableV2 {dtype = f32, shape = shape[]}
  %twice = Add(%count, %count)
  %tick = AssignAdd(%count, %x) after(%twice)
  %y = Add(%twice, %tick)
  fetch %y
}
