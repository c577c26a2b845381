// run: hoist-invariants, prune-loops
// feed: k = 2 : i32[]
graph(%x: f32[?, 2], %w: f32[2, 2], %u: f32[?], %k: i32[], %column: f32[200, 1]) {
  %zero = Const {value = 0}
  %loop = While(%zero, %x, %w, %u, %k, %column) {cond = @cond, body = @body}
  %y = Identity(%loop:1)
  fetch %y
}
function @cond(%i: i32[], %v: f32[?, 2], %w: f32[2, 2], %u: f32[?], %k: i32[], %column: f32[200, 1]) {
  %three = Const {value = 3}
  %less = Less(%i, %three)
  fetch %less
}
function @body(%i: i32[], %v: f32[?, 2], %w: f32[2, 2], %u: f32[?], %k: i32[], %column: f32[200, 1]) {
  %one = Const {value = 1}
  %j = Add(%i, %one)
  %order = Const {value = [1, 0]}
  %turned = Transpose(%w, %order)
  %square = MatMul(%w, %turned)
  %step = MatMul(%v, %square)

  %flat = Const {value = [-1, 1]}
  %tall = Reshape(%u, %flat)
  %axes = Const {value = [0, 1]}
  %total = Sum(%tall, %axes)
  %row = Transpose(%column, %order)
  // skipped: much larger
  %outer = Mul(%column, %row)
  %largest = Max(%outer, %axes)
  // skipped: it may fail
  %power = Pow(%one, %k)
  %factor = Cast(%power) {DstT = f32}
  %shift = AddN(%total, %largest, %factor)
  %next = Add(%step, %shift)
  %same = Identity(%w)
  fetch %j, %next, %same, %u, %k, %column
}
