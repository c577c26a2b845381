// run: rename-node(from=a, to=y)
graph(%x: f32[2]) {
  %a = Neg(%x)
  %y = Abs(%a)
  fetch %y
}
