// run: prune-controls
graph(%x: f32[2]) {
  %pivot = Const {value = false} : bool[]
  %group = NoOp after(%pivot)
  %check = CheckNumerics(%x) {message = "x"}
  // The edge from the check takes its place.
  %checks = NoOp after(%check)
  %two = Const after(%group) {value = 2.0} : f32[]
  %y = Mul(%x, %two) after(%checks, %pivot)
  fetch %y
}
