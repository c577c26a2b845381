// run: remove-dropout(keep-inputs), dce
// unchecked: the original drops elements at random
graph(%x: f32[?], %rate: f32[]) {
  %shape = Shape(%x)
  %draw = RandomUniform(%shape) {dtype = f32, seed = 1}
  %one = Const {value = 1.0} : f32[]
  %keep = Sub(%one, %rate)
  %scale = RealDiv(%one, %keep)
  %scaled = Mul(%x, %scale)
  %kept = GreaterEqual(%draw, %rate)
  %mask = Cast(%kept) {DstT = f32}
  %first = Mul(%scaled, %mask)
  %fifth = Const {value = 0.2} : f32[]
  %factor = Const {value = 1.25} : f32[]
  %zero = Const {value = 0.0} : f32[]
  %again = Mul(%first, %factor)
  %chosen = GreaterEqual(%draw, %fifth)
  %y = SelectV2(%chosen, %again, %zero)
  fetch %y
}
