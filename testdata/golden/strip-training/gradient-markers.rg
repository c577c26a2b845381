// run: strip-training
graph(%x: f32[2]) {
  %a = StopGradient(%x)
  %b = PreventGradient(%a)
  // skipped: it can stop a call
  %c = CheckNumerics(%b) {message = "b"}
  %y = StopGradient(%c)
  fetch %y
}
