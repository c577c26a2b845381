// run: default
// As one constant, the two buffers would see each other's rows, and those of earlier calls.
graph(%row: f32[1, 2]) {
  %dims = Const {value = [2, 2]} : i32[2]
  %zero = Const {value = 0.0} : f32[]
  %first = Const {value = [0]} : i32[1]
  %keys = Fill(%dims, %zero)
  %values = Fill(%dims, %zero)
  %added = InplaceAdd(%keys, %first, %row)
  %y = Sub(%added, %values)
  fetch %y
}
