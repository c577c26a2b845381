// run: fold-constants(exact), dce
graph() {
  %x = Const {value = [0.1, 0.7, 3.0]} : f32[3]
  %i = Const {value = [1, 2]} : i32[2]
  %axis = Const {value = 0} : i32[]
  %square = Mul(%x, %x)
  %largest = Max(%square, %axis)
  %count = Sum(%i, %axis)
  // skipped: its rounding depends on the runtime
  %sum = Sum(%x, %axis)
  // skipped: its rounding depends on the runtime
  %noise = StatelessRandomNormal(%i, %i)
  fetch %largest, %count, %sum, %noise
}
