// run: remove-dropout, dce
// unchecked: the original drops elements at random
graph(%x: f32[?], %keep_prob: f32[]) {
  %shape = Shape(%x)
  %min = Const {value = 0.0} : f32[]
  %max = Const {value = 1.0} : f32[]
  %draw = RandomUniform(%shape) {dtype = f32, seed = 1}
  %range = Sub(%max, %min)
  %stretched = Mul(%draw, %range)
  %uniform = Add(%stretched, %min)
  %sum = Add(%keep_prob, %uniform)
  %mask = Floor(%sum)
  %scaled = RealDiv(%x, %keep_prob)
  %dropout = Mul(%scaled, %mask)
  %y = Neg(%dropout)
  fetch %y
}
