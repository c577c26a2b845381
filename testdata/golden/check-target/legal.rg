// run: check-target
// target: tf-1.3
// Near misses: a matrix, int64 where it works, and an annotation.
graph(%x: f32[?, 3]) {
  // kept: the target has it for a matrix
  %scores = Softmax(%x) {_note = "any release ignores this"}
  %axis = Const {value = 1} : i64[]
  %best = ArgMax(%scores, %axis)
  fetch %best
}
