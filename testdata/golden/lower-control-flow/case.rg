// run: lower-control-flow, dce
// An index that is out of range takes the last branch.
graph(%i: i32[], %x: f32[2]) {
  %y = StatelessCase(%i, %x) {branches = [@negate, @square, @same], Tout = [f32]}
  %outside = Neg(%i)
  %z = StatelessCase(%outside, %x) {branches = [@negate, @square], Tout = [f32]}
  fetch %y, %z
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
