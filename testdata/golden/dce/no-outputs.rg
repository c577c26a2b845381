// run: dce
graph(%x: f32[2]) {
  %y = Neg(%x)
}
