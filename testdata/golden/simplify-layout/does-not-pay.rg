// run: simplify-layout
graph(%x: f32[2, 3], %other: f32[3, 2], %z: f32[2, 3, 4], %u: f32[2, 3], %any: f32[*], %v: f32[2, 3]) {
  // feed: any = [1.0, 2.0] : f32[2]
  %swap = Const {value = [1, 0]}
  %t = Transpose(%x, %swap)
  // kept: its other operand would need a transpose, and so would its result
  %sum = Add(%t, %other)

  %last = Const {value = [0, 2, 1]}
  %one = Const {value = 1}
  %terms = Transpose(%z, %last)
  // kept: floats would be summed in another order
  %total = Sum(%terms, %one)

  // kept: so would those of a product
  %product = MatMul(%t, %x)

  %tu = Transpose(%u, %swap)
  // kept: an operand's rank is not known
  %broadcast = Mul(%tu, %any)
  %undone = Transpose(%broadcast, %swap)

  %fed = Transpose(%v, %swap)
  // kept: its operand is fed
  %refed = Transpose(%fed, %swap)
  // feed: fed = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]] : f32[3, 2]
  feed %fed
  fetch %sum, %total, %product, %undone, %refed
}
