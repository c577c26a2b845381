// run: fold-conditions, dce
graph(%p: bool[], %x: f32[2]) {
  %no = Const {value = false} : bool[]
  %a = StatelessIf(%no, %x) {then_branch = @negate, else_branch = @square, Tout = [f32]}
  %index = Const {value = -1} : i32[]
  %b = StatelessCase(%index, %x) {branches = [@same, @negate], Tout = [f32]}
  %fed = Const {value = true} : bool[]
  // skipped: not a constant
  %c = StatelessIf(%fed, %x) {then_branch = @negate, else_branch = @same, Tout = [f32]}
  feed %fed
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
