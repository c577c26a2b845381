// run: inline-calls, dce
graph(%x: f32[2], %n: i32[]) {
  %y = negate(%x) {T = f32} : f32[2]
  %m = PartitionedCall(%n) {f = @negate {T = i32}, Tout = [i32]}
  fetch %y, %m
}
function @negate(%a: unknown) {
  %negated = Neg(%a) {T = $T}
  fetch %negated
}
