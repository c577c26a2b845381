// run: extract(inputs=[relu])
// feed: relu = [[1.0, 2.0, 3.0, 4.0]] : f32[1, 4]
graph(%x: f32[?, 4], %bias: f32[2], %other: f32[]) {
  %relu = Relu(%x)
  // kept: the outputs still need it
  %axis = Const {value = 1} : i32[]
  %halves = Split(%axis, %relu) {num_split = 2}
  %sum = Add(%halves:1, %bias)
  %y = Neg(%sum)
  %z = Mul(%halves, %other)
  fetch %y, %z
}
