// run: strip-controls, dce
// saved: v = [1.0, 2.0] : f32[2]
graph(%x: f32[2], %go: bool[]) {
  %checked = CheckNumerics(%x) {message = "bad"}
  %switch = Switch(%x, %go)
  %pivot = Identity(%switch:1)
  // skipped: in a branch
  %ones = Const after(%pivot) {value = [1.0, 1.0]}
  %merged = Merge(%switch, %ones)
  %y = Neg(%x) after(%checked, %merged)

  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %written = AssignAdd(%v, %x)
  // skipped: order the uses of state
  %read = Neg(%v) after(%written)
  fetch %y, %merged, %read
}
