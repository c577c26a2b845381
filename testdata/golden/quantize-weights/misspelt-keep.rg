// run: quantize-weights(keep=[haed])
graph(%x: f32[2]) {
  %head = Neg(%x)
  fetch %head
}
