// run: merge-functions
graph(%x: f32[2]) {
  %a = PartitionedCall(%x) {f = @outer_a, Tout = [f32]}
  %b = PartitionedCall(%a) {f = @outer_b, Tout = [f32]}
  // kept: its operands are the other way round
  %c = PartitionedCall(%b) {f = @swapped, Tout = [f32]}
  // kept: its attributes differ
  %d = PartitionedCall(%c) {f = @tagged, Tout = [f32]}
  // kept: a SavedModel's objects name its function
  %e = PartitionedCall(%d) {f = @public, Tout = [f32]}
  %objects = NoOp {_python_functions = [@public]}
  fetch %e
  keep %objects
}
function @outer_a(%v: f32[2]) { %w = PartitionedCall(%v) {f = @inner_a, Tout = [f32]} fetch %w }
function @outer_b(%s: f32[2]) { %t = PartitionedCall(%s) {f = @inner_b, Tout = [f32]} fetch %t }
function @inner_a(%v: f32[2]) { %n = Neg(%v) %m = Abs(%v) %w = Sub(%n, %m) fetch %w }
function @inner_b(%s: f32[2]) { %p = Abs(%s) %q = Neg(%s) %t = Sub(%q, %p) fetch %t }
function @swapped(%v: f32[2]) { %n = Neg(%v) %m = Abs(%v) %w = Sub(%m, %n) fetch %w }
function @public(%v: f32[2]) { %n = Neg(%v) %m = Abs(%v) %w = Sub(%n, %m) fetch %w }
function @tagged(%v: f32[2]) {
  attributes {_noinline = true}
  %n = Neg(%v)
  %m = Abs(%v)
  %w = Sub(%n, %m)
  fetch %w
}
