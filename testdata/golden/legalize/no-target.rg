// run: legalize
graph(%x: f32[2]) {
  %sum = AddV2(%x, %x)
  fetch %sum
}
