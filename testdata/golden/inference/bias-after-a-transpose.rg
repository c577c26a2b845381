// run: inference
// On a CPU, BiasAdd may not get channels first.
regraft 1

graph @main(%x: f32[1, 4, 4, 2]) {
  %w = Const {value = [[[[1.0, 2.0], [3.0, 4.0]]]]} : f32[1, 1, 2, 2]
  %c = Conv2D(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : f32[1, 4, 4, 2]
  %perm = Const {value = [0, 3, 1, 2]} : i32[4]
  %t = Transpose(%c, %perm) : f32[1, 2, 4, 4]
  %s = Const {value = [[[2.0]], [[3.0]]]} : f32[2, 1, 1]
  %b = Const {value = [[[5.0]], [[7.0]]]} : f32[2, 1, 1]
  %m = Add(%t, %b) : f32[1, 2, 4, 4]
  %y = Mul(%m, %s) : f32[1, 2, 4, 4]
  fetch %y
}
