// run: prune-loops
graph(%p: bool[], %x: f32[2], %y: f32[2]) {
  // Between them, these need the first two results and the first two arguments.
  %one = StatelessIf(%p, %x, %y, %y) {then_branch = @then, else_branch = @else, Tout = [f32, f32, f32]}
  %two = StatelessIf(%p, %y, %x, %y) {then_branch = @else, else_branch = @then, Tout = [f32, f32, f32]}
  // kept: a SavedModel's objects call its function too
  %public = PartitionedCall(%x, %y) {f = @named, Tout = [f32]}
  %objects = NoOp {_python_functions = [@named]}
  // kept: TensorFlow may run another function in the place of its own
  %layer = PartitionedCall(%x, %y) {f = @swappable, Tout = [f32]}
  // kept: callers fetch its second result by number
  %fetched = PartitionedCall(%x) {f = @both, Tout = [f32, f32]}
  %sum = AddN(%one, %two:1, %public, %layer)
  fetch %sum, %fetched:1
  keep %objects
}
function @then(%a: f32[2], %b: f32[2], %c: f32[2]) { %d = Neg(%a) %e = Abs(%a) %f = Square(%c) fetch %d, %e, %f }
function @else(%a: f32[2], %b: f32[2], %c: f32[2]) { %d = Abs(%a) %e = Neg(%b) %f = Neg(%c) fetch %d, %e, %f }
function @named(%a: f32[2], %b: f32[2]) { %c = Neg(%a) fetch %c }
function @swappable(%a: f32[2], %b: f32[2]) {
  attributes {api_implements = "lstm"}
  %c = Neg(%a)
  fetch %c
}
function @both(%a: f32[2]) { %b = Neg(%a) %c = Abs(%a) fetch %b, %c }
