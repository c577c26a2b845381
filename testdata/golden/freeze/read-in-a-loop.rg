// run: freeze
// saved: step = 2.0 : f32[]
graph(%x: f32[]) {
  %step = VarHandleOp {dtype = f32, shape = shape[]}
  %handle = Enter(%step) {frame_name = "loop", is_constant = true}
  %enter = Enter(%x) {frame_name = "loop"}
  %merge = Merge(%enter, %next) : f32[], i32[]
  %limit = Const after(%merge) {value = 9.0} : f32[]
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %switch = Switch(%merge, %cond)
  %body = Identity(%switch:1)
  %read = ReadVariableOp(%handle) after(%body) {dtype = f32}
  %sum = Add(%body, %read)
  %next = NextIteration(%sum) : f32[]
  %y = Exit(%switch)
  fetch %y
}
