// run: strip-devices
// Other annotations stay.
graph(%x: f32[2]) {
  %a = Neg(%x) on "/device:GPU:1"
  %y = inner(%a) {_class = ["loc:@a"], _noinline = true} : f32[2]
  fetch %y
}

function @inner(%v: f32[2]) {
  %result = Abs(%v) on "/job:worker"
  fetch %result
}
