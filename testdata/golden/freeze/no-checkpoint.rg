// run: freeze
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  fetch %w
}
