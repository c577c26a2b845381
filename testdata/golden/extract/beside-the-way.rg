// run: extract(inputs=[sum], outputs=[z])
graph(%x: f32[?, 4], %bias: f32[2], %other: f32[]) {
  %relu = Relu(%x)
  %axis = Const {value = 1} : i32[]
  %halves = Split(%axis, %relu) {num_split = 2}
  %sum = Add(%halves:1, %bias)
  %y = Neg(%sum)
  %z = Mul(%halves, %other)
  fetch %y, %z
}
