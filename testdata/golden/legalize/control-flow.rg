// run: legalize
// target: tf-1.3
graph(%n: i32[], %p: bool[], %x: f32[2]) {
  %zero = Const {value = -2} : i32[]
  %loop = StatelessWhile(%zero, %x, %n, %p) {cond = @below, body = @step}
  %y = Neg(%loop:1)
  %limit = Neg(%loop:2)
  fetch %y, %limit
}
function @below(%i: i32[], %x: f32[2], %n: i32[], %p: bool[]) {
  %less = Less(%i, %n)
  fetch %less
}
function @step(%i: i32[], %x: f32[2], %n: i32[], %p: bool[]) {
  %one = Const {value = 1} : i32[]
  %next = Add(%i, %one)
  %chosen = StatelessIf(%p, %x) {then_branch = @twice, else_branch = @same, Tout = [f32]}
  fetch %next, %chosen, %n, %p
}
function @twice(%a: f32[2]) {
  %two = Const {value = 2.0} : f32[]
  %product = Mul(%a, %two)
  fetch %product
}
function @same(%a: f32[2]) { fetch %a }
