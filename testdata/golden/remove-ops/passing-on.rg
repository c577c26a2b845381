// run: remove-ops(ops=[Identity, CheckNumerics, Cast])
graph(%x: f32[2], %go: bool[]) {
  %read = Identity(%x)
  %checked = CheckNumerics(%read) {message = "bad"}
  %switch = Switch(%checked, %go)
  %otherwise = Identity(%switch)
  // skipped: marks a branch
  %pivot = Identity(%switch:1)
  %ones = Const after(%pivot) {value = [1.0, 1.0]}
  %merged = Merge(%otherwise, %ones)
  // skipped: another type
  %wide = Cast(%merged) {DstT = f64}
  // skipped: an output
  %y = Identity(%wide)
  fetch %y
}
