// run: convert-floats(to=f16, keep=[last])
// tolerance: 0.01
graph(%x: f32[2, 2], %hide: bool[2, 2]) {
  %huge = Const {value = -1e9} : f32[]
  %ones = Cast(%hide) {DstT = f32}
  // kept: the constant is too large
  %mask = Mul(%ones, %huge)
  %masked = AddV2(%x, %mask)
  %gates = Sigmoid(%masked)
  %gated = Mul(%gates, %x)
  %last = Tanh(%gated)
  fetch %last
}
