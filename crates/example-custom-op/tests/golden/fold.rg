// run: fold-constants, default
// The built-in passes fold the op, know its shape, merge twins and drop what is unused.
graph(%x: f32[2, 3]) {
  %c = Const {value = [0.0, 100.0]} : f32[2]
  %folded = Swish(%c)

  %first = Swish(%x)
  %twin = Swish(%x)
  %other = Swish(%x) {beta = 2.0}
  %unused = Swish(%other)
  %sum = AddN(%first, %twin, %other)
  %shape = Shape(%other)
  fetch %folded, %sum, %shape
}
