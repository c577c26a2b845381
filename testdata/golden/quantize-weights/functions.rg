// run: quantize-weights(min-elements=8)
// tolerance: 0.02
// A weight is followed into a function, and one within a function is taken. Codes that fit exactly are symmetric.
graph(%x: f32[2, 4]) {
  %turned = Const {value = [[0.5, 0.25, 0.0, -1.0], [-20.0, 31.0, 7.0, 12.5], [0.011, 0.012, 0.013, 0.0145]]} : f32[3, 4]
  %y = layers(%x, %turned) : f32[2, 2]
  fetch %y
}

function @layers(%x: f32[2, 4], %w: f32[3, 4]) {
  %hidden = MatMul(%x, %w) {transpose_b = true}
  %own = Const {value = [[127.0, -127.0], [3.0, 5.0], [-126.0, 100.0]]} : f32[3, 2]
  %exact = Const {value = [[127.0, -127.0], [3.0, 5.0], [-126.0, 100.0], [1.0, 2.0]]} : f32[4, 2]
  %a = MatMul(%hidden, %own)
  %b = MatMul(%x, %exact)
  %y = Add(%a, %b)
  fetch %y
}
