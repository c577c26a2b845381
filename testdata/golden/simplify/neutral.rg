// run: simplify, dce
// feed: x = [[-0.0, 1e-40, inf], [nan, -2.0, 0.0]] : f32[2, 3]
graph(%x: f32[?, 3], %i: i32[?], %p: bool[2]) {
  %one = Const {value = 1.0} : f32[]
  %ones = Const {value = [1.0, 1.0, 1.0]} : f32[3]
  %zero = Const {value = 0.0} : f32[]
  %minus_zero = Const {value = -0.0} : f32[]
  %minus_one = Const {value = -1.0} : f32[]
  %square = Square(%x)
  %a = Mul(%ones, %square)
  %b = RealDiv(%a, %one)
  %c = Sub(%b, %zero)
  %d = Add(%c, %minus_zero)
  %negated = Mul(%d, %minus_one)
  // skipped: it turns -0 into 0
  %plus_zero = Add(%x, %zero)
  // skipped: it turns -0 into 0
  %minus_minus_zero = Sub(%x, %minus_zero)
  // skipped: it turns subnormal numbers into zeros
  %flushed = Mul(%x, %one)
  %before = Mul(%x, %one)
  %after = Sub(%before, %square)
  // kept: an infinity gives a NaN
  %nothing = Mul(%x, %zero)
  %none = Const {value = 0} : i32[]
  %same = Add(%none, %i)
  %row = Const {value = [[0]]} : i32[1, 1]
  // skipped: may broadcast
  %wider = Add(%i, %row)
  %true = Const {value = true} : bool[]
  %both = LogicalAnd(%p, %true)
  fetch %negated, %plus_zero, %minus_minus_zero, %flushed, %after, %nothing, %same, %wider, %both
}
