// run: lower-control-flow, dce
graph(%n: i32[], %list: bool[2], %any: i32[*], %x: f32[2]) {
  %a = StatelessIf(%n, %x) {then_branch = @negate, else_branch = @same, Tout = [f32]}
  %b = StatelessIf(%list, %x) {then_branch = @square, else_branch = @same, Tout = [f32]}
  // skipped: the rank of its condition is not known
  %c = StatelessIf(%any, %x) {then_branch = @square, else_branch = @same, Tout = [f32]}
  fetch %a, %b, %c
}
function @negate(%a: f32[2]) {
  %negated = Neg(%a)
  fetch %negated
}
function @square(%a: f32[2]) {
  %squared = Square(%a)
  fetch %squared
}
function @same(%a: f32[2]) { fetch %a }
