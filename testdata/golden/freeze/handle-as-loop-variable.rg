// run: freeze
// saved: step = 2.0 : f32[]
graph(%x: f32[]) {
  %step = VarHandleOp {dtype = f32, shape = shape[]}
  %enter_step = Enter(%step) {frame_name = "loop"}
  %enter = Enter(%x) {frame_name = "loop"}
  %merge_step = Merge(%enter_step, %next_step) : resource[], i32[]
  %merge = Merge(%enter, %next) : f32[], i32[]
  %limit = Const after(%merge) {value = 9.0} : f32[]
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %switch_step = Switch(%merge_step, %cond)
  %switch = Switch(%merge, %cond)
  %read = ReadVariableOp(%switch_step:1) {dtype = f32}
  %sum = Add(%switch:1, %read)
  %next_step = NextIteration(%switch_step:1) : resource[]
  %next = NextIteration(%sum) : f32[]
  %exit_step = Exit(%switch_step)
  %y = Exit(%switch)
  %last = ReadVariableOp(%exit_step) {dtype = f32}
  fetch %y, %last
}
