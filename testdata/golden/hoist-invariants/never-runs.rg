// run: hoist-invariants
// feed: a = [1.0, 2.0] : f32[2]
// feed: b = [1.0, 2.0, 3.0] : f32[3]
graph(%a: f32[?], %b: f32[?]) {
  %loop = While(%a, %a, %b) {cond = @never, body = @body}
  fetch %loop
}
function @never(%v: f32[?], %a: f32[?], %b: f32[?]) { %no = Const {value = false} fetch %no }
function @body(%v: f32[?], %a: f32[?], %b: f32[?]) {
  // skipped: it may fail
  %sum = Add(%a, %b)
  %next = Mul(%v, %sum)
  fetch %next, %a, %b
}
