// run: remove-dropout
graph(%x: f32[?]) {
  %shape = Shape(%x)
  %draw = RandomUniform(%shape) {dtype = f32, seed = 1}
  %noisy = Mul(%x, %draw)
  %fifth = Const {value = 0.2} : f32[]
  %two = Const {value = 2.0} : f32[]
  %kept = GreaterEqual(%draw, %fifth)
  %mask = Cast(%kept) {DstT = f32}
  %doubled = Mul(%x, %two)
  // skipped: not scaled to make up for that
  %masked = Mul(%doubled, %mask)
  fetch %noisy, %masked
}
