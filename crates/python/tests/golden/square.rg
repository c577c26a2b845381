// run: square-to-mul
graph(%x: f32[?, 2], %n: i32[2]) {
  %y = Square(%x)
  // skipped: only floats
  %m = Square(%n)
  fetch %y, %m
}
