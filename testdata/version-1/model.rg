regraft 1

graph(%x: f32[6]) {
  %kept/gate = Sigmoid(%x)
  %kept/swish = Mul(%x, %kept/gate)
  %body/gate = Sigmoid(%kept/swish)
  %body/swish = Mul(%kept/swish, %body/gate)
  %shape = Const {value = [2, 3]} : i64[2]
  %y = Reshape(%body/swish, %shape)
  %unused = Tanh(%x)
  fetch %y, %unused as other
}
