// run: dce
// The unused input and the target stay. In a function, so does a check that nothing waits for.
graph(%x: f32[2], %spare: f32[2]) {
  %y = used(%x) : f32[2]
  %custom = Resampler(%x) : f32[2]
  %never = unused(%custom) : f32[2]
  %check = CheckNumerics(%y) {message = "y"}
  fetch %y
  target %check
}

function @used(%v: f32[2]) {
  %idle = Neg(%v)
  %check = CheckNumerics(%v) {message = "v"}
  %result = inner(%v) : f32[2]
  fetch %result
}

function @inner(%v: f32[2]) {
  %result = Abs(%v)
  fetch %result
}

function @unused(%v: f32[2]) {
  %result = Neg(%v)
  fetch %result
}
