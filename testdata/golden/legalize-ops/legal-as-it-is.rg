// run: legalize-ops
// target: tf-1.15
// Near misses: this release has all of these.
graph(%x: f32[2, 3, 4]) {
  %sum = AddV2(%x, %x)
  %leaky = LeakyRelu(%sum)
  %scores = Softmax(%leaky)
  fetch %scores
}
