// run: propagate-constants, fold-constants, dce
// The loop keeps `step`, but not `i`.
graph(%x: i32[2]) {
  %zero = Const {value = 0} : i32[]
  %three = Const {value = 3} : i32[]
  %loop = StatelessWhile(%zero, %three, %x) {cond = @below, body = @advance}
  // kept: the loop changes it
  %count = Neg(%loop)
  %step = Neg(%loop:1)
  fetch %count, %step, %loop:2
}
function @below(%i: i32[], %step: i32[], %x: i32[2]) {
  %limit = Square(%step)
  %less = Less(%i, %limit)
  fetch %less
}
function @advance(%i: i32[], %step: i32[], %x: i32[2]) {
  %next = Add(%i, %step)
  %same = Identity(%step)
  %down = Neg(%step)
  %moved = Add(%x, %down)
  fetch %next, %same, %moved
}
