// run: expand-swish
// The harness runs the original through the op's lowering, and compares the values.
graph(%x: f32[?, 4], %wide: f64[2]) {
  %y = Swish(%x) {beta = 1.5}
  %z = PartitionedCall(%wide) {f = @activate, Tout = [f64]}
  fetch %y, %z
}

function @activate(%a: f64[2]) {
  %b = Swish(%a)
  fetch %b
}
