// run: simplify(fast-math), dce
// tolerance: 0.0001
// feed: x = [[0.5, 2.0, 3.5]] : f32[1, 3]
// feed: y = [[4.0, 0.25, 1.5]] : f32[1, 3]
graph(%x: f32[1, 3], %y: f32[1, 3]) {
  %zero = Const {value = 0.0} : f32[]
  %one = Const {value = 1.0} : f32[]
  %three = Const {value = 3.0} : f32[]
  %same = Add(%x, %zero)
  %nothing = Mul(%zero, %x)
  %third = RealDiv(%x, %three)
  %ninth = RealDiv(%third, %three)
  %root = Sqrt(%y)
  %normalized = RealDiv(%x, %root)
  %inverse = Reciprocal(%y)
  %back = Reciprocal(%inverse)
  %more = Add(%one, %x)
  %log = Log(%more)
  %exp = Exp(%x)
  %less = Sub(%exp, %one)
  %cube = Pow(%x, %three)
  %left = Mul(%x, %y)
  %right = Mul(%three, %x)
  %factored = Sub(%left, %right)
  %last = Const {value = -1} : i32[]
  %scores = Softmax(%x)
  %best = ArgMax(%scores, %last)
  %relu = Relu(%x)
  // kept: a Relu makes ties
  %least = ArgMin(%relu, %last)
  %huge = Const {value = 3e38} : f32[]
  // skipped: the reciprocal is zero, subnormal or not finite
  %tiny = RealDiv(%y, %huge)
  fetch %same, %nothing, %ninth, %normalized, %back, %log, %less, %cube, %factored, %best, %least, %tiny
}
