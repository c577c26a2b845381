// run: freeze-ranges
graph(%x: f32[2]) {
  // kept: no log names it
  %y = Neg(%x)
  fetch %y
}
