// run: legalize-types
// target: tf-1.3
graph(%n: u8[]) {
  %limit = Cast(%n) {DstT = u64}
  %zero = Const {value = 0} : u64[]
  %start = Enter(%zero) {frame_name = "count"}
  %end = Enter(%limit) {frame_name = "count", is_constant = true}
  %i = Merge(%start, %again) {N = 2, T = u64} : (u64[], i32[])
  %less = Less(%i, %end)
  %go_on = LoopCond(%less)
  %fork = Switch(%i, %go_on)
  %inside = Identity(%fork:1)
  %one = Const after(%inside) {value = 1} : u64[]
  %next = AddV2(%inside, %one)
  %again = NextIteration(%next)
  %last = Exit(%fork)
  %y = Cast(%last) {DstT = f32}
  fetch %y
}
