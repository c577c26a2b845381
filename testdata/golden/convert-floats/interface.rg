// run: convert-floats(to=half, interface)
// unchecked: the input and the outputs change type
graph(%x: f32[?, 2]) {
  %y = Relu(%x)
  %scores = Softmax(%y)
  %logs = Log(%scores)
  fetch %y, %scores, %logs
}
