// run: legalize-types
// target: tf-1.3
// The shape is computed, but one of its elements is known.
graph(%x: f32[?, ?]) {
  %count = Size(%x) {out_type = i64}
  %big = Const {value = 4294967300} : i64[]
  %shape = Pack(%count, %big)
  %y = Reshape(%x, %shape)
  fetch %y
}
