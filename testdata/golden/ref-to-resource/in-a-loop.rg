// run: ref-to-resource
// saved: v = 1.0 : f32[]
// Within each round, `sum` waits for the write and sees it through `early`.
graph(%x: f32[]) {
  %v = VariableV2 {dtype = f32, shape = shape[]}
  %reference = RefEnter(%v) {frame_name = "loop", is_constant = true}
  %enter = Enter(%x) {frame_name = "loop"}
  %merge = Merge(%enter, %next) : f32[], i32[]
  %limit = Const after(%merge) {value = 20.0} : f32[]
  %less = Less(%merge, %limit)
  %cond = LoopCond(%less)
  %switch = Switch(%merge, %cond)
  %body = Identity(%switch:1)
  %early = Identity(%reference) after(%body)
  %one = Const after(%early) {value = 1.0} : f32[]
  %add = AssignAdd(%reference, %one)
  %sum = Add(%body, %early) after(%add)
  %next = NextIteration(%sum) : f32[]
  %y = Exit(%switch)
  fetch %y
}
