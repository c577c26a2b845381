// run: fold-constants, dce
// `step` folds inside the frame.
graph(%x: f32[]) {
  %limit = Const {value = 9.0} : f32[]
  %enter = Enter(%x) {frame_name = "loop"}
  %bound = Enter(%limit) {frame_name = "loop", is_constant = true}
  %merge = Merge(%enter, %next) : f32[], i32[]
  %less = Less(%merge, %bound)
  %cond = LoopCond(%less)
  %switch = Switch(%merge, %cond)
  %body = Identity(%switch:1)
  %two = Const after(%body) {value = 2.0} : f32[]
  %step = Mul(%two, %two)
  %sum = Add(%body, %step)
  %next = NextIteration(%sum) : f32[]
  %exit = Exit(%switch)
  %after = Neg(%limit)
  %y = Mul(%exit, %after)
  fetch %y
}
