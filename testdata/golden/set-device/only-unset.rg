// run: set-device(device="/device:CPU:0", only-unset)
graph(%x: f32[2]) {
  // skipped: it has a device
  %a = Neg(%x) on "/device:GPU:1"
  %y = Abs(%a)
  fetch %y
}
