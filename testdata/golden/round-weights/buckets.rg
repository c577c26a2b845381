// run: round-weights(buckets, levels=4, min-elements=4)
// tolerance: 0.3
graph(%x: f32[2, 4]) {
  %mixed = Const {value = [-1.0, 0.1, 1.7, 3.0]} : f32[4]
  %negative = Const {value = [-4.0, -3.3, -2.1, -1.9]} : f32[4]
  // skipped: few enough values
  %mask = Const {value = [0.0, 1.0, 1.0, 0.0]} : f32[4]
  %a = Add(%x, %mixed)
  %b = Add(%x, %negative)
  %c = Mul(%x, %mask)
  fetch %a, %b, %c
}
