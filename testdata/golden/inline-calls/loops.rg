// run: inline-calls, dce
// Each copy of a loop gets a frame of its own.
graph(%n: i32[]) {
  %once = count(%n) : i32[]
  %twice = count(%once) : i32[]
  fetch %twice
}
function @count(%n: i32[]) {
  %enter = Enter(%n) {frame_name = "loop"}
  %merge = Merge(%enter, %next)
  %five = Const after(%merge) {value = 5} : i32[]
  %less = Less(%merge, %five)
  %go = LoopCond(%less)
  %switch = Switch(%merge, %go)
  %step = step(%switch:1) : i32[]
  %next = NextIteration(%step)
  %exit = Exit(%switch)
  fetch %exit
}
function @step(%i: i32[]) {
  %two = Const {value = 2} : i32[]
  %sum = Add(%i, %two)
  fetch %sum
}
