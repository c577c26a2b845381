// run: legalize-types
// target: tf-1.3
// Each op keeps its own rounding, and a constant is converted rather than cast.
graph(%x: f16[2, 2]) {
  %weights = Const {value = [[0.5, 1.5], [-2.0, 0.1]]} : f16[2, 2]
  %angle = Atan2(%x, %weights)
  %y = Atan(%angle)
  // kept: the target has this kernel
  %z = Mul(%y, %x)
  fetch %z
}
