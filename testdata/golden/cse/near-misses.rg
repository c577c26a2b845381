// run: cse
// Equal zeros of two signs, a fed constant, another device, other attributes and other control inputs.
graph(%x: f32[2, 2]) {
  %zero = Const {value = 0.0} : f32[]
  %minus_zero = Const {value = -0.0} : f32[]
  %fed = Const {value = 1.0} : f32[]
  %one = Const {value = 1.0} : f32[]
  %up = RealDiv(%one, %zero)
  %down = RealDiv(%fed, %minus_zero)
  %here = MatMul(%x, %x)
  %there = MatMul(%x, %x) on "/cpu:0"
  %turned = MatMul(%x, %x) {transpose_a = true}
  %later = MatMul(%x, %x) after(%up)
  %y = AddN(%here, %there, %turned, %later)
  feed %fed
  fetch %up, %down, %y
}
