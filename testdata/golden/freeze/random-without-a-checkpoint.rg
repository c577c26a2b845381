// run: freeze
// Nothing says that this initializer is meant to run: the trained value is missing.
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %dims = Const {value = []} : i32[0]
  %noise = RandomUniform(%dims) {dtype = f32}
  %w/Assign = Assign(%w, %noise)
  fetch %w
}
