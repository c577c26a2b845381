// run: legalize-types
// target: tf-1.3
// Only the edges into the illegal nodes change: `shape` also feeds a product that needs 64 bits.
graph(%x: f32[?, 6]) {
  %shape = Const {value = [-1, 3]} : i64[2]
  %rows = Reshape(%x, %shape)
  %big = Const {value = 5000000000} : i64[]
  %ids = Mul(%shape, %big)

  %sizes = Shape(%x) {out_type = i64}
  %again = Reshape(%rows, %sizes)

  // The kernel table allows this one, and the kernel aborts.
  %paddings = Const {value = [[0, 0], [1, 2]]} : i64[2, 2]
  %padded = Pad(%x, %paddings)

  // `index_type` is itself newer than the target.
  %one = Const {value = 1.0} : f32[]
  %ones = Fill(%sizes, %one)

  // No second cast is needed.
  %narrow = Shape(%x)
  %wide = Cast(%narrow) {DstT = i64}
  %same = Reshape(%x, %wide)
  fetch %ids, %again, %padded, %ones, %same, %sizes
}
