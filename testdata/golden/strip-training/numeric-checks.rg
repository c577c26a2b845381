// run: strip-training(numeric-checks)
graph(%x: f32[2]) {
  %checked = CheckNumerics(%x) {message = "x"}
  %y = Neg(%checked)
  fetch %y
}
