// run: fold-constants(exact), dce
// For these operands, TensorFlow's answer within a vector is not the one for the elements that are left over.
graph() {
  %plain = Const {value = [-1.0, 0.0, 7.0]} : f32[3]
  %zeros = Const {value = -0.0} : f32[11]
  %tiny = Const {value = [1e-39, 1.0]} : f32[2]
  %holed = Const {value = [1.0, nan]} : f32[2]
  %axis = Const {value = 0} : i32[]
  %capped = Relu6(%plain)
  // skipped: depend on the runtime
  %zero = Relu(%zeros)
  // skipped: depend on the runtime
  %sign = Sign(%tiny)
  // skipped: depend on the runtime
  %flushed = Relu6(%tiny)
  // skipped: depend on the runtime
  %place = ArgMax(%holed, %axis)
  fetch %capped, %zero, %sign, %flushed, %place
}
