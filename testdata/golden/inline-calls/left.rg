// run: inline-calls
// unchecked: the recursion has no end
graph(%x: f32[], %p: bool[], %v: resource[]) {
  // skipped: marked `_noinline`
  %marked = PartitionedCall(%x) {f = @kept, Tout = [f32]}
  // skipped: is recursive
  %endless = PartitionedCall(%x) {f = @again, Tout = [f32]}
  // skipped: nothing could wait for `write`
  %stray = StatefulPartitionedCall(%v, %x, %p) {f = @sometimes, Tout = []}
  fetch %marked, %endless
  target %stray
}
function @kept(%a: f32[]) {
  attributes {_noinline = true}
  fetch %a
}
function @again(%a: f32[]) {
  %b = PartitionedCall(%a) {f = @again, Tout = [f32]}
  fetch %b
}
function @sometimes(%h: resource[], %a: f32[], %p: bool[]) {
  %switch = Switch(%a, %p)
  %write = AssignVariableOp(%h, %switch:1)
}
