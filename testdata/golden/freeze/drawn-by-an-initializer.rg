// run: freeze
// saved: w = 1.0 : f32[]
// unchecked: the original draws anew each time
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %dims = Const {value = []} : i32[0]
  %noise = RandomUniform(%dims) {dtype = f32}
  %reset = Assign(%w, %noise)
  %y = Neg(%w)
  fetch %y
  init %reset
}
