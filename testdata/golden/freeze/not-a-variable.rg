// run: freeze
// saved: w = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %zeros = Const {value = [0.0, 0.0]} : f32[2]
  // kept: the checkpoint has its name, but it is no variable
  %w = PlaceholderWithDefault(%zeros) {shape = shape[2]}
  %y = Mul(%x, %w)
  fetch %y
}
