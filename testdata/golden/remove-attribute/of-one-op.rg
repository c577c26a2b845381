// run: remove-attribute(name=_note, op=Neg), remove-attribute(name=transpose_a)
graph(%x: f32[2, 2]) {
  // kept: it is another op
  %a = Abs(%x) {_note = "a"}
  %b = Neg(%a) {_note = "b"}
  %y = MatMul(%b, %x) {transpose_a = false}
  fetch %y
}
