// run: check-target
// target: tf-1.3
graph(%x: f32[2, 3], %text: string[?], %wide: u32[2], %square: f32[3, 3]) {
  %first = AddV2(%x, %x)
  %second = AddV2(%first, %x)
  %masked = StaticRegexReplace(%text) {pattern = "[0-9]", rewrite = "#"}
  %half = Cast(%x) {DstT = f16, Truncate = true}
  %paddings = Const {value = [[0, 0], [1, 2]]} : i64[2, 2]
  %padded = Pad(%x, %paddings)
  %turned = Acos(%half)
  %diagonal = Einsum(%square) {equation = "ii->i"}
  %"a>b" = Neg(%x)
  %idle = MyOwnOp(%x) : f32[*]
  fetch %second, %masked, %padded, %turned, %diagonal, %wide
}
