// run: legalize-ops
// target: tf-1.3
graph(%y: f32[1, 3, 3, 2], %filter: f32[2, 2, 1, 2]) {
  %sizes = Const {value = [1, 3, 3, 1]} : i32[4]
  %dilated = Conv2DBackpropInput(%sizes, %filter, %y) {strides = [1, 1, 1, 1], padding = "SAME", dilations = [1, 2, 2, 1]}
  %explicit = Conv2DBackpropInput(%sizes, %filter, %y) {strides = [1, 1, 1, 1], padding = "EXPLICIT", explicit_paddings = [0, 0, 1, 0, 0, 1, 0, 0]}
  fetch %dilated, %explicit
}
