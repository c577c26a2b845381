// run: fix-training-flags
graph(%training: bool[]) {
  %yes = Const {value = true} : bool[]
  // kept: its name is not a flag's
  %is_raining = PlaceholderWithDefault(%yes) {shape = shape[]}
  // kept: %training it is an input
  %y = LogicalAnd(%training, %is_raining)
  fetch %y
}
