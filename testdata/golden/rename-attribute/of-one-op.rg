// run: rename-attribute(from=keepdims, to=keep_dims, op=Sum)
// unchecked: the new attribute changes the result, which is what it is for
graph(%x: f32[2, 2]) {
  %axis = Const {value = 1}
  %a = Sum(%x, %axis) {keepdims = true}
  // kept: it is another op
  %b = Max(%x, %axis) {keepdims = true}
  fetch %a, %b
}
