// run: prune-loops
// The constants wait for the dead variable, and are handed to the live one.
graph(%x: f32[], %y: f32[]) {
  %dead_enter = Enter(%y) {frame_name = "loop"}
  %enter = Enter(%x) {frame_name = "loop"}
  %dead = Merge(%dead_enter, %dead_next) : f32[], i32[]
  // kept: the condition and the result need it
  %merge = Merge(%enter, %next) : f32[], i32[]
  %limit = Const after(%dead) {value = 9.0} : f32[]
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %dead_switch = Switch(%dead, %cond)
  %switch = Switch(%merge, %cond)
  %pivot = Identity(%dead_switch:1)
  %two = Const after(%pivot) {value = 2.0} : f32[]
  %product = Mul(%pivot, %two)
  %sum = Add(%switch:1, %two)
  %dead_next = NextIteration(%product) : f32[]
  %next = NextIteration(%sum) : f32[]
  %dead_exit = Exit(%dead_switch)
  %exit = Exit(%switch)
  fetch %exit
}
