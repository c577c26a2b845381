// run: retype(node=falt, Tshape=int32)
graph(%x: f32[?, ?]) {
  %shape = Const {value = [-1, 4294967300]} : i64[2]
  %flat = Reshape(%x, %shape)
  fetch %flat
}
