// run: unfreeze(only=["twice"])
graph(%x: f32[2]) {
  %twice = Add(%x, %x)
  %y = Neg(%twice)
  fetch %y
}
