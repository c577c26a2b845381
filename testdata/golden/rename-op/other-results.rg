// run: rename-op(from=Add, to=Less)
graph(%x: f32[2]) {
  %y = Add(%x, %x)
  fetch %y
}
