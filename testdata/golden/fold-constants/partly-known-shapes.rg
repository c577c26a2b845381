// run: fold-constants, dce
// The width is known though the batch is not.
graph(%x: f32[?, 2, 3]) {
  %shape = Shape(%x)
  %sizes = Unpack(%shape) {num = 3}
  %width = Mul(%sizes:1, %sizes:2)
  %flat_shape = Pack(%sizes, %width)
  %flat = Reshape(%x, %flat_shape)
  %count = Size(%x)
  fetch %flat, %width, %count
}
