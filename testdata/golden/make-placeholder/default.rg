// run: make-placeholder(input=rate, type=int32, shape=[-1]), make-placeholder(input="parts:1")
graph(%x: f32[2, 2]) {
  %ones = Const {value = [1.0, 1.0]}
  %rate = PlaceholderWithDefault(%ones) {shape = shape[2]}
  // skipped: would not serve
  %parts = Unpack(%x) {num = 2}
  %sum = Add(%parts, %parts:1)
  %y = Mul(%sum, %rate)
  feed %rate, %parts:1
  fetch %y
}
