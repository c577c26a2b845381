// pipeline: rules.toml
// A gated layer. `capped` stops at 5, so no rule applies to it.
graph(%x: f32[?, 2]) {
  %w = Const {value = f32[3, 2] [1.0, -2.0, 0.5, 3.0, -1.5, 0.25]}
  %swap = Const {value = i32[2] [1, 0]}
  %wt = Transpose(%w, %swap)
  %dense = MatMul(%x, %wt)

  %relu = Relu(%dense)
  %six = Const {value = 6.0}
  %value = Minimum(%relu, %six)

  %one = Const {value = 1.0}
  %neg = Neg(%dense)
  %exp = Exp(%neg)
  %sum = AddV2(%exp, %one)
  %gate = RealDiv(%one, %sum)
  %y = Mul(%value, %gate)

  %five = Const {value = 5.0}
  // skipped: `five` is not 6
  %capped = Minimum(%relu, %five)
  fetch %y, %capped
}
