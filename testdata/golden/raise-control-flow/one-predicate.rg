// run: raise-control-flow
// `a` and `b` make one If. `c` shares a constant with them, but needs `a`.
graph(%p: bool[], %x: f32[2]) {
  %pivot = Switch(%p, %p)
  %then = Identity(%pivot:1)
  %else = Identity(%pivot)
  %two = Const after(%then) {value = 2.0} : f32[]
  %first = Switch(%x, %p)
  %doubled = Mul(%first:1, %two)
  %a = Merge(%doubled, %first)
  %three = Const after(%else) {value = 3.0} : f32[]
  %b = Merge(%three, %two)
  %second = Switch(%a, %p)
  %sum = Add(%second:1, %two)
  %c = Merge(%second, %sum)
  fetch %b, %c
}
