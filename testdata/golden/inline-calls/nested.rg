// run: inline-calls, dce
// Pure calls need no control edges, and the outputs keep their names.
graph(%x: f32[?]) {
  %pair = PartitionedCall(%x) {f = @outer, Tout = [f32, f32]} on "/cpu:0"
  %y = square(%pair:1) : f32[?]
  %both = PartitionedCall(%y) {f = @outer, Tout = [f32, f32]}
  fetch %pair, %y, %both:1
}
function @outer(%a: f32[*]) {
  %squared = StatefulPartitionedCall(%a) {f = @square, Tout = [f32]}
  fetch %a as same, %squared
}
function @square(%a: f32[*]) {
  %product = Mul(%a, %a)
  %unused = Neg(%a)
  fetch %product
}
