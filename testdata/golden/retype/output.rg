// run: retype(node=best, output_type=int32)
// unstable: the name then belongs to the cast
graph(%x: f32[?, 3]) {
  %axis = Const {value = 1} : i32[]
  %best = ArgMax(%x, %axis)
  fetch %best
}
