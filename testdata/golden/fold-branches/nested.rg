// run: fold-branches, remove-identities, dce
// The inner predicate is a constant that passes through an undecided Switch.
graph(%p: bool[], %x: f32[2]) {
  %no = Const {value = false} : bool[]
  %outer = Switch(%x, %p)
  %flag = Switch(%no, %p)
  %inner = Switch(%outer:1, %flag:1)
  %then = Identity(%inner:1)
  %two = Const after(%then) {value = 2.0} : f32[]
  %doubled = Mul(%then, %two)
  %negated = Neg(%inner)
  %inner_merge = Merge(%negated, %doubled)
  %y = Merge(%outer, %inner_merge)
  fetch %y
}
