// run: legalize-ops
// target: tf-1.3
// The softmax of more than a matrix is illegal only by its rank.
versions(producer = 2474)
graph(%x: f32[?, 2, 3], %y: f32[3]) {
  %sum = AddV2(%x, %y)
  %leaky = LeakyRelu(%x) {alpha = 3.0}
  %selu = Selu(%y)
  %divisor = Const {value = [0.0, 2.0, -0.0]} : f32[3]
  %ratio = DivNoNan(%x, %divisor)
  %low = Const {value = -0.5} : f32[]
  %high = Const {value = 0.5} : f32[]
  %clipped = ClipByValue(%x, %low, %high)
  %scores = Softmax(%x)
  fetch %sum, %leaky, %selu, %ratio, %clipped, %scores
}
