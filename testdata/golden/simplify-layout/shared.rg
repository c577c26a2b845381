// run: simplify-layout
// A value that is fetched or waited for keeps its layout, at the price of one transpose.
graph(%a: f32[2, 3], %b: f32[2, 3], %c: f32[2, 3]) {
  %swap = Const {value = [1, 0]}
  %gate = Neg(%c)
  %ta = Transpose(%a, %swap)
  %tb = Transpose(%b, %swap)
  %fetched = Sub(%ta, %tb) after(%gate)
  %active = Relu(%fetched)
  %back = Transpose(%active, %swap)
  %y = Abs(%back)
  %later = Square(%c) after(%fetched)

  // kept: it is fetched, so its transpose stays, and a second would not pay
  %tc = Transpose(%c, %swap)
  // kept: nothing cancels after it
  %tail = Relu(%tc)
  fetch %fetched, %y, %later, %tc, %tail
}
