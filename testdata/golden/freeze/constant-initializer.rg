// run: freeze, dce
// saved: w = [1.0, 1.0] : f32[2]
// The initializer runs after the variable is restored, so its value is the one that calls see.
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[2]}
  %dims = Const {value = [2]} : i32[1]
  %two = Const {value = 2.0} : f32[]
  %twos = Fill(%dims, %two)
  %reset = Assign(%w, %twos)
  %y = Neg(%w)
  fetch %y
  init %reset
}
