// run: simplify-layout
// New constants stay in the loop's frame, and no transpose stays to hold them there.
graph(%x: f32[2, 3]) {
  %start = Const {value = 0}
  %enter_i = Enter(%start) {frame_name = "loop"}
  %enter_x = Enter(%x) {frame_name = "loop"}
  %i = Merge(%enter_i, %next_i)
  %state = Merge(%enter_x, %next_x)
  %limit = Const after(%i) {value = 3}
  %less = Less(%i, %limit)
  %go = LoopCond(%less)
  %switch_i = Switch(%i, %go)
  // kept: control flow is no part of a region
  %switch_x = Switch(%state, %go)
  %pivot = Identity(%switch_i:1)
  %one = Const after(%pivot) {value = 1}
  %more = Add(%pivot, %one)
  %next_i = NextIteration(%more)
  %swap = Const after(%pivot) {value = [1, 0]}
  %scale = Const after(%pivot) {value = [0.5, -2.0]}
  %there = Transpose(%switch_x:1, %swap)
  %scaled = Mul(%there, %scale)
  %negated = Neg(%scaled)
  %back = Transpose(%negated, %swap)
  %next_x = NextIteration(%back)
  %y = Exit(%switch_x:0)
  fetch %y
}
