// run: fold-constants, dce
graph(%x: f32[2]) {
  %a = Const {value = [[1.0, 2.0], [3.0, 4.0]]} : f32[2, 2]
  %squares = Mul(%a, %a)
  %rows = Unpack(%squares) {num = 2}
  %gap = Sub(%rows:1, %rows)
  %y = Mul(%x, %gap)
  %named = Neg(%gap)
  // skipped: callers fetch its results under one name
  %both = Unpack(%a) {num = 2}
  fetch %y, %named, %both:1
}
