// run: backport-concat
graph(%x: f32[2, 3]) {
  %last = Const {value = -1}
  %a = ConcatV2(%x, %x, %last)
  %wide = Const {value = 0} : i64[]
  %b = ConcatV2(%x, %x, %wide)
  // kept: it is no concatenation
  %c = Pack(%x, %x)
  fetch %a, %b, %c
}
