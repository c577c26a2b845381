// run: sort-nodes
graph(%x: f32[2]) {
  // kept: only its place changes
  %y = Add(%a, %b)
  %a = Neg(%x) after(%b)
  %b = Abs(%x)
  fetch %y
}
