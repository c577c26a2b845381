// run: remove-identities
graph(%p: bool[], %x: f32[2], %y: f32[2]) {
  %check = CheckNumerics(%x) {message = "x"}
  %checked = Identity(%y) after(%check)
  %a = Neg(%checked)
  // skipped: it carries control edges
  %popular = Identity(%y) after(%check)
  %b = Neg(%popular)
  %c = Abs(%popular)
  %d = Square(%popular)

  %list = IdentityN(%x, %y)
  %e = Sub(%list:1, %list:0)
  // skipped: its values wait for each other
  %barrier = IdentityN(%check, %y)
  %f = Neg(%barrier:1)

  %switch = Switch(%x, %p)
  %else = Identity(%switch)
  // skipped: it marks a branch
  %then = Identity(%switch:1)
  // skipped: it carries control edges
  %gated = Identity(%y) after(%then)
  %g = Merge(%else, %gated)
  fetch %a, %b, %c, %d, %e, %f, %g
}
function @swish(%v: f32[2]) {
  %gate = Sigmoid(%v)
  // skipped: it has a custom gradient
  %both = IdentityN(%gate, %v) {_gradient_op_type = "CustomGradient-1"}
  %w = Mul(%both, %v)
  fetch %w
}
