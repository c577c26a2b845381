// run: halve-weights(to=bf16, min-elements=4)
// tolerance: 0.01
graph(%x: f64[2, 4]) {
  %large = Const {value = [1.0, 2.0, 3.0, 70000.0]} : f64[4]
  %y = Mul(%x, %large)
  fetch %y
}
