// run: freeze(only=["kernal"])
graph() {
  %kernel = VariableV2 {dtype = f32, shape = shape[]}
  fetch %kernel
}
