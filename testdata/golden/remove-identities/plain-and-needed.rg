// run: remove-identities
// saved: v = [1.0, 2.0] : f32[2]
graph(%p: bool[], %x: f32[2]) {
  %a = Identity(%x)
  %b = Identity(%a)
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  // skipped: it reads a variable
  %read = Identity(%v)
  %check = CheckNumerics(%b) {message = "b"}
  // skipped: it carries control edges
  %checked = Identity(%b) after(%check)
  %switch = Switch(%checked, %p)
  %then = Identity(%switch:1)
  // skipped: it marks a branch
  %inner = Identity(%then)
  %ones = Const after(%inner) {value = [1.0, 1.0]} : f32[2]
  %merge = Merge(%switch, %ones)
  %sum = Add(%merge, %read)
  // skipped: it is an input or an output
  %y = Identity(%sum)
  fetch %y
}
