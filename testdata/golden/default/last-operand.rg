// run: default
// This graph runs on the first release that had `If`, whose lists of operands and results could not be empty.
graph(%p: bool[], %x: f32[2], %y: f32[2]) {
  %choice = If(%p, %x, %y) {then_branch = @one, else_branch = @two, Tout = [f32]}
  %check = If(%p, %p) {then_branch = @assert, else_branch = @pass, Tout = [bool, bool]}
  %out = Identity(%choice) after(%check)
  fetch %out
}
function @one(%a: f32[2], %b: f32[2]) {
  %one = Const {value = 1.0} : f32[]
  fetch %one
}
function @two(%a: f32[2], %b: f32[2]) {
  %two = Const {value = 2.0} : f32[]
  fetch %two
}
function @assert(%q: bool[]) {
  %assert = Assert(%q, %q)
  target %assert
  fetch %q as first, %q as second
}
function @pass(%q: bool[]) {
  fetch %q as first, %q as second
}
