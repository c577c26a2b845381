// run: cse
// Twins in one branch merge with nothing left behind. Equal constants of two branches stay apart.
graph(%p: bool[], %x: f32[2]) {
  %switch = Switch(%x, %p)
  %else = Identity(%switch)
  %then = Identity(%switch:1)
  %a = Const after(%then) {value = 2.0} : f32[]
  %b = Const after(%then) {value = 2.0} : f32[]
  %c = Const after(%else) {value = 2.0} : f32[]
  %left = Mul(%then, %a)
  %right = Mul(%then, %b)
  %sum = Add(%left, %right)
  %other = Sub(%else, %c)
  %y = Merge(%other, %sum)
  fetch %y
}
