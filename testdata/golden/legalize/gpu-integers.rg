// run: legalize
// target: tf-1.3+gpu
// No type gives the GPU these sums of integers, so they go to the CPU. Ends beyond i32 still mean "to the end".
graph(%n: i32[4], %x: f32[4]) {
  %axis = Const {value = 0} : i32[]
  %sums = Cumsum(%n, %axis)
  // kept: the GPU has a kernel for floats
  %totals = Cumsum(%x, %axis)
  %one = Const {value = [1]} : i64[1]
  %end = Const {value = [9223372036854775807]} : i64[1]
  %rest = StridedSlice(%totals, %one, %end, %one)
  fetch %sums, %rest
}
