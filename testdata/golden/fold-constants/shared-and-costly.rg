// run: fold-constants(max-growth=0), dce
// unchecked: the product takes too long
// Folding each reader of `w` would store it five times. Its sum is small enough.
graph() {
  %w = Const {value = [1.0, 2.0, 3.0, 4.0]} : f32[4]
  // skipped: larger than its operands
  %a = Neg(%w)
  %b = Abs(%w)
  %c = Square(%w)
  %d = Relu(%w)
  %e = Floor(%w)
  %axis = Const {value = 0} : i32[]
  %sum = Sum(%w, %axis)
  %ones = Const {value = 1.0} : f32[4096, 4096]
  // skipped: too large once written out
  %product = MatMul(%ones, %ones)
  fetch %a, %b, %c, %d, %e, %sum, %product
}
