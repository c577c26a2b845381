// run: rename-node(from=a, to=layer/a)
graph(%x: f32[2]) {
  %a = Neg(%x)
  // kept: its name only begins alike
  %a/b = Abs(%x)
  %y = Add(%a, %a/b) after(%a) {_class = ["loc:@a"]}
  fetch %y
}
