// run: fix-training-flags(flags=[x])
graph(%x: f32[2]) {
  fetch %x
}
