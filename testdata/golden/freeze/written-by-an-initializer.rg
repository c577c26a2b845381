// run: freeze
// saved: w = 1.0 : f32[]
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %two = Const {value = 2.0} : f32[]
  %reset = Assign(%w, %two)
  %y = Neg(%w)
  fetch %y
  init %reset
}
