// run: prune-controls
graph(%x: f32[]) {
  %limit = Const {value = 9.0} : f32[]
  %enter = Enter(%x) {frame_name = "loop"}
  %bound = Enter(%limit) {frame_name = "loop", is_constant = true}
  %merge = Merge(%enter, %next) : f32[], i32[]
  %less = Less(%merge, %bound)
  %cond = LoopCond(%less)
  %switch = Switch(%merge, %cond)
  %body = Identity(%switch:1)
  // kept: it puts the constant into the frame
  %two = Const after(%body) {value = 2.0} : f32[]
  // kept: an Enter is live in the last round too
  %step = Abs(%bound) after(%body)
  %sum = AddN(%body, %two, %step) after(%body, %two)
  %next = NextIteration(%sum) : f32[]
  %exit = Exit(%switch)
  fetch %exit
}
