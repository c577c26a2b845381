// run: prune-controls, remove-identities
graph(%x: f32[2], %w: f32[2]) {
  %pure = StatefulPartitionedCall(%x, %w) {f = @frozen, Tout = [f32, f32]}
  %y = Identity(%pure) after(%pure)
  %checked = StatefulPartitionedCall(%x) {f = @checks, Tout = [f32]}
  // kept: TensorFlow has the edge wait for the check, and not the result
  %z = Identity(%checked) after(%checked)
  fetch %y, %z
}
function @frozen(%v: f32[2], %weight: f32[2]) {
  %read = Identity(%weight)
  %product = Mul(%v, %read)
  %reads = NoOp after(%read)
  %result = Identity(%product) after(%reads)
  // kept: an argument is not returned as it is
  %same = Identity(%weight)
  fetch %result, %same
  target %read
}
function @checks(%v: f32[2]) {
  %check = CheckNumerics(%v) {message = "v"}
  %negated = Neg(%v)
  fetch %negated
  target %check
}
