// run: propagate-constants, fold-constants, dce
graph(%x: f32[2], %p: bool[]) {
  %two = Const {value = 2.0} : f32[]
  %three = Const {value = 3.0} : f32[]
  %a = PartitionedCall(%x, %two, %two) {f = @outer, Tout = [f32]}
  %b = PartitionedCall(%a, %two, %three) {f = @outer, Tout = [f32]}
  %chosen = StatelessIf(%p, %b) {then_branch = @negated, else_branch = @unchanged, Tout = [f32, i32, i32]}
  %agreed = Square(%chosen:1)
  // kept: the branches return different constants
  %disputed = Square(%chosen:2)
  fetch %chosen, %agreed, %disputed
}
function @outer(%x: f32[2], %always_two: f32[], %varying: f32[]) {
  %y = PartitionedCall(%x, %always_two, %varying) {f = @inner, Tout = [f32]}
  fetch %y
}
function @inner(%x: f32[2], %always_two: f32[], %varying: f32[]) {
  %four = Square(%always_two)
  %other = Square(%varying)
  %scaled = Mul(%x, %four)
  %y = Add(%scaled, %other)
  fetch %y
}
function @negated(%x: f32[2]) {
  %y = Neg(%x)
  %five = Const {value = 5} : i32[]
  %six = Const {value = 6} : i32[]
  fetch %y, %five, %six
}
function @unchanged(%x: f32[2]) {
  %five = Const {value = 5} : i32[]
  %seven = Const {value = 7} : i32[]
  fetch %x, %five, %seven
}
