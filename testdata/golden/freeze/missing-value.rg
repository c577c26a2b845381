// run: freeze
// saved: w = 1.0 : f32[]
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %bias = VariableV2 {dtype = f32, shape = shape[]}
  %y = Add(%w, %bias)
  fetch %y
}
