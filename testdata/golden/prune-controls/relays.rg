// run: prune-controls
graph(%x: f32[2]) {
  // As freezing leaves it: the reads are constants now.
  %w = Const {value = [1.0, 2.0]} : f32[2]
  %read = Identity(%w)
  %product = Mul(%x, %read)
  %reads = NoOp after(%read, %product)
  %frozen = Identity(%product) after(%reads)

  %a = CheckNumerics(%x) {message = "a"}
  %b = CheckNumerics(%x) {message = "b"}
  %c = CheckNumerics(%x) {message = "c"}
  %sum = Add(%a, %b)
  %pair = NoOp after(%sum)
  %one = Neg(%x) after(%pair)
  // kept: without it, five edges would be six
  %all = NoOp after(%a, %b, %c)
  %two = Abs(%x) after(%all)
  %three = Square(%x) after(%all)
  // kept: callers may run it by name
  %group = NoOp after(%read)
  fetch %frozen, %one, %two, %three
}
