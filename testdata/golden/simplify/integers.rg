// run: simplify, dce
// feed: i = [2147483647, -2147483648, 0] : i32[3]
graph(%i: i32[3], %j: i32[3], %x: f32[3], %y: f32[3]) {
  %large = Const {value = 2000000000} : i32[]
  %five = Const {value = 5} : i32[]
  %a = Sub(%i, %large)
  %b = Sub(%a, %large)
  %shifted = Add(%five, %b)
  %c = Mul(%i, %large)
  %scaled = Mul(%c, %five)
  %less = Less(%i, %j)
  %not_less = LogicalNot(%less)
  %equal = Equal(%x, %y)
  %differs = LogicalNot(%equal)
  %below = Less(%x, %y)
  // skipped: a NaN fails both
  %not_below = LogicalNot(%below)
  %most = Maximum(%j, %j)
  %one = Const {value = 1.0} : f32[]
  %epsilon = Const {value = 1e-9} : f32[]
  %rest = Sub(%x, %one)
  // kept: the sum of the constants would lose the epsilon
  %safe = Add(%rest, %epsilon)
  fetch %shifted, %scaled, %not_less, %differs, %not_below, %most, %safe
}
