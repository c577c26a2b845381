// run: default
// saved: w = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %w = VariableV2 {dtype = f32, shape = shape[2]}
  %read = Identity(%w)
  %two = Const {value = 2.0} : f32[]
  %four = Mul(%two, %two)
  %copy = Identity(%x)
  %left = Mul(%copy, %four)
  %right = Mul(%x, %four)
  %unused = Neg(%right)
  %y = AddN(%left, %right, %read) on "/cpu:0"
  fetch %y
}
