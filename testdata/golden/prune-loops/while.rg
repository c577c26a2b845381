// run: prune-loops
// `dead` goes, although it passes through a call and feeds `deader`. `again` repeats `w`, which goes around the loop.
graph(%x: f32[2], %w: f32[2]) {
  %zero = Const {value = 0}
  %start = Neg(%x)
  %loop = While(%start, %zero, %x, %x, %w, %w) {cond = @cond, body = @body, output_shapes = [shape[2], shape[], shape[2], shape[2], shape[2], shape[2]]}
  %y = Add(%loop:3, %loop:5)
  fetch %y
}
function @cond(%dead: f32[2], %i: i32[], %deader: f32[2], %v: f32[2], %w: f32[2], %again: f32[2]) {
  %three = Const {value = 3}
  // kept: the condition needs the counter
  %less = Less(%i, %three)
  fetch %less
}
function @body(%dead: f32[2], %i: i32[], %deader: f32[2], %v: f32[2], %w: f32[2], %again: f32[2]) {
  %one = Const {value = 1}
  %j = Add(%i, %one)
  %call = PartitionedCall(%dead, %v) {f = @pair, Tout = [f32, f32]}
  %sum = Add(%deader, %dead)
  %scaled = Mul(%call:1, %w)
  %next = Add(%scaled, %again)
  fetch %call, %j, %sum, %next, %w, %again
}
function @pair(%a: f32[2], %b: f32[2]) {
  %c = Square(%a)
  %d = Neg(%b)
  fetch %c, %d
}
