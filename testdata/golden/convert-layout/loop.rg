// run: convert-layout
// The transposes between the convolutions cancel within a loop's frame too.
graph(%x: f32[1, 2, 3, 4]) {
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
  %w = Const after(%pivot) {value = [0.5, -1.0, 0.25, 1.0]} : f32[1, 1, 2, 2]
  %c1 = Conv2D(%switch_x:1, %w) {strides = [1, 1, 1, 1], padding = "SAME", data_format = "NCHW"}
  %r = Relu(%c1)
  %back = Conv2D(%r, %w) {strides = [1, 1, 1, 1], padding = "SAME", data_format = "NCHW"}
  %next_x = NextIteration(%back)
  %y = Exit(%switch_x:0)
  fetch %y
}
