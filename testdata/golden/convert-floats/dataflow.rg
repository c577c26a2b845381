// run: convert-floats(to=f16)
// tolerance: 0.01
// saved: w = 1.5 : f32[]
graph(%p: bool[]) {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %start = Enter(%w) {frame_name = "grow"}
  %x = Merge(%start, %again) {N = 2, T = f32} : (f32[], i32[])
  %limit = Const after(%x) {value = 20.0} : f32[]
  %less = Less(%x, %limit)
  %go_on = LoopCond(%less)
  %fork = Switch(%x, %go_on)
  %inside = Identity(%fork:1)
  %next = Square(%inside)
  %again = NextIteration(%next)
  %last = Exit(%fork)

  %branch = Switch(%last, %p)
  %taken = Identity(%branch:1)
  %half = Const after(%taken) {value = 0.5} : f32[]
  %y = Merge(%branch, %half)
  fetch %y
}
