// run: obfuscate-names
// saved: weights = [1.0, 2.0] : f32[2]
graph(%a: f32[2]) {
  // kept: the checkpoint knows it by name
  %weights = VariableV2 {dtype = f32, shape = shape[2]}
  %first_layer = Mul(%a, %weights)
  %second_layer = inner(%first_layer) {_class = ["loc:@first_layer"]} : f32[2]
  %y = Neg(%second_layer) after(%first_layer)
  fetch %y
}

function @inner(%v: f32[2]) {
  %secret = Abs(%v)
  %result = Neg(%secret)
  fetch %result
}
