// run: simplify
// Relu6 lets subnormal numbers through, and Relu does not.
regraft 1

graph @main(%x: f32[?]) {
  %a = Relu6(%x) : f32[?]
  %y = Relu(%a) : f32[?]
  fetch %y
}
