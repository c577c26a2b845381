// run: strip-devices
graph(%x: f32[2]) {
  // kept: only `_class` places a node
  %y = Neg(%x) {_note = "loc:@x"}
  fetch %y
}
