// run: hoist-invariants
graph(%x: f32[], %w: f32[], %p: bool[]) {
  %enter = Enter(%x) {frame_name = "loop"}
  %last_enter = Enter(%x) {frame_name = "loop"}
  %weight = Enter(%w) {frame_name = "loop", is_constant = true}
  %flag = Enter(%p) {frame_name = "loop", is_constant = true}
  %merge = Merge(%enter, %next) : f32[], i32[]
  %last = Merge(%last_enter, %last_next) : f32[], i32[]
  %limit = Const after(%merge) {value = 9.0} : f32[]
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %switch = Switch(%merge, %cond)
  %last_switch = Switch(%last, %cond)
  %body = Identity(%switch:1)
  %two = Const after(%body) {value = 2.0} : f32[]
  %square = Square(%weight) after(%body)
  // It must still be dead in the last round, or the loop would go on.
  %step = Add(%square, %two)
  %last_next = NextIteration(%step) : f32[]

  %choice = Switch(%body, %flag)
  %then = Identity(%choice:1)
  // skipped: it is under a branch
  %size = Abs(%weight) after(%then)
  %more = Add(%then, %size)
  %chosen = Merge(%choice, %more)
  %sum = Add(%chosen, %step)
  %next = NextIteration(%sum) : f32[]
  %exit = Exit(%switch)
  %last_exit = Exit(%last_switch)
  fetch %exit, %last_exit
}
