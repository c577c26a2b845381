// run: retype(node=flat, Tshape=int32), retype(node=again, Tshape=DT_INT32)
graph(%x: f32[?, 6]) {
  %shape = Const {value = [-1, 3]} : i64[2]
  %flat = Reshape(%x, %shape)
  // kept: it is an output
  %sizes = Shape(%x) {out_type = i64}
  %again = Reshape(%flat, %sizes)
  fetch %again, %sizes
}
