// run: fold-constants, dce
// What is folded still waits for the Switch or the Enter that it came through.
graph(%p: bool[], %x: i32[]) {
  %three = Const {value = 3} : i32[]
  %switch = Switch(%three, %p)
  // kept: constants hang from it
  %then = Identity(%switch:1)
  %nine = Square(%then)
  %negated = Neg(%switch)
  %chosen = Merge(%negated, %nine)
  %start = Enter(%chosen) {frame_name = "loop"}
  %step = Enter(%three) {frame_name = "loop", is_constant = true}
  %merge = Merge(%start, %next) : i32[], i32[]
  %limit = Square(%step)
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %exits = Switch(%merge, %cond)
  %sum = Add(%exits:1, %step)
  %next = NextIteration(%sum) : i32[]
  %exit = Exit(%exits)
  %size = Size(%x)
  fetch %exit, %size
}
