// run: fold-conditions, dce
graph(%x: f32[2]) {
  %zero = Const {value = 0} : i32[]
  %three = Const {value = 3} : i32[]
  %never = StatelessWhile(%three, %x) {cond = @below, body = @step}
  // skipped: it may run
  %thrice = StatelessWhile(%zero, %never:1) {cond = @below, body = @step}
  fetch %thrice:1
}
function @below(%i: i32[], %x: f32[2]) {
  %three = Const {value = 3} : i32[]
  %less = Less(%i, %three)
  fetch %less
}
function @step(%i: i32[], %x: f32[2]) {
  %one = Const {value = 1} : i32[]
  %next = Add(%i, %one)
  %negated = Neg(%x)
  fetch %next, %negated
}
