// run: unfreeze(only=["temp"])
// saved: biases = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %biases = VariableV2 {dtype = f32, shape = shape[2]}
  %tenth = Const {value = 0.1} : f32[]
  %temp = Add(%biases, %tenth)
  // kept: it is not named
  %other = Const {value = [3.0, 4.0]} : f32[2]
  %sum = Add(%x, %other)
  %y = Mul(%sum, %temp)
  fetch %y
}
