// run: raise-control-flow
// A conditional in a loop, whose state grows.
graph(%n: i32[], %p: bool[], %x: f32[2]) {
  %start = Const {value = -2} : i32[]
  %loop/i0 = Enter(%start) {frame_name = "loop"}
  %loop/x0 = Enter(%x) {frame_name = "loop"}
  %loop/n = Enter(%n) {frame_name = "loop", is_constant = true}
  %loop/p = Enter(%p) {frame_name = "loop", is_constant = true}
  %loop/i = Merge(%loop/i0, %loop/next_i)
  %loop/x = Merge(%loop/x0, %loop/next_x)
  %loop/less = Less(%loop/i, %loop/n)
  %loop/go = LoopCond(%loop/less)
  %loop/switch_i = Switch(%loop/i, %loop/go)
  %loop/switch_x = Switch(%loop/x, %loop/go)
  %loop/pivot = Identity(%loop/switch_i:1)
  %loop/one = Const after(%loop/pivot) {value = 1} : i32[]
  %loop/axis = Const after(%loop/pivot) {value = 0} : i32[]
  %loop/sum = Add(%loop/pivot, %loop/one)
  %loop/if/switch = Switch(%loop/switch_x:1, %loop/p)
  %loop/if/longer = ConcatV2(%loop/if/switch:1, %loop/if/switch:1, %loop/axis)
  %loop/if/merge = Merge(%loop/if/switch, %loop/if/longer)
  %loop/next_i = NextIteration(%loop/sum)
  %loop/next_x = NextIteration(%loop/if/merge)
  %loop/unused = Exit(%loop/switch_i)
  %loop/y = Exit(%loop/switch_x)
  fetch %loop/y
}
