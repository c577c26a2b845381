// run: merge-functions
graph(%x: f32[2]) {
  %a = StatefulPartitionedCall(%x) {f = @noise_a, Tout = [f32]}
  // kept: one kernel would give the second call the next numbers, not the same
  %b = StatefulPartitionedCall(%x) {f = @noise_b, Tout = [f32]}
  fetch %a, %b
}
function @noise_a(%v: f32[2]) { %s = Shape(%v) %r = RandomUniform(%s) {dtype = f32, seed = 1, seed2 = 2} fetch %r }
function @noise_b(%v: f32[2]) { %s = Shape(%v) %r = RandomUniform(%s) {dtype = f32, seed = 1, seed2 = 2} fetch %r }
