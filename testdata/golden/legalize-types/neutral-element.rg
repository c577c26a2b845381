// run: legalize-types
// target: tf-1.15
// The maximum of nothing is the least u32, not the least i64.
graph(%none: u32[0, 2], %some: u32[3, 2]) {
  %axis = Const {value = 0} : i32[]
  %of_none = Max(%none, %axis)
  %of_some = Max(%some, %axis)
  fetch %of_none, %of_some
}
