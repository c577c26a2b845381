// run: prune-controls
graph(%x: f32[2]) {
  %pivot = Const {value = false} : bool[]
  %group = NoOp after(%pivot)
  %check = CheckNumerics(%x) {message = "x"}
  // kept: it waits for a check
  %checks = NoOp after(%check)
  %two = Const after(%group) {value = 2.0} : f32[]
  %y = Mul(%x, %two) after(%checks, %pivot)
  fetch %y
}
