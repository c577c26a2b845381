// run: fold-constants(exact), dce
graph() {
  %x = Const {value = [0.1, 0.7, 3.0]} : f32[3]
  %i = Const {value = [1, 2]} : i32[2]
  %axis = Const {value = 0} : i32[]
  %square = Mul(%x, %x)
  %largest = Max(%square, %axis)
  %count = Sum(%i, %axis)
  // skipped: its bits depend on the runtime
  %sum = Sum(%x, %axis)
  // skipped: its bits depend on the runtime
  %noise = StatelessRandomNormal(%i, %i)
  %edges = Const {value = [-0.0, 1e10]} : f32[2]
  // skipped: its bits depend on the runtime
  %relu = Relu(%edges)
  // skipped: its bits depend on the runtime
  %overflow = Cast(%edges) {DstT = i32}
  %whole = Cast(%x) {DstT = i32}
  fetch %relu, %overflow, %whole, %largest, %count, %sum, %noise
}
