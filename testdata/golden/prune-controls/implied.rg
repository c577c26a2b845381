// run: prune-controls
graph(%p: bool[], %x: f32[2]) {
  %check = CheckNumerics(%x) {message = "x"}
  %a = Neg(%check)
  %by_data = Neg(%a) after(%check)
  %other = CheckNumerics(%x) after(%check) {message = "again"}
  %by_control = Abs(%x) after(%check, %other)

  %switch = Switch(%check, %p)
  %then = Identity(%switch:1)
  %by_switch = Neg(%then) after(%check)
  %merge = Merge(%switch, %by_switch)
  // kept: a Merge does not wait for all of its operands
  %past_merge = Neg(%merge) after(%check)

  %fed = Square(%check)
  // kept: nothing computes a fed value
  %past_feed = Neg(%fed) after(%check)

  %call = PartitionedCall(%x, %check) {f = @first, Tout = [f32]}
  // kept: TensorFlow does not make this result wait for the second argument
  %past_call = Neg(%call) after(%check)
  feed %fed
  fetch %by_data, %by_control, %past_merge, %past_feed, %past_call
}
function @first(%u: f32[2], %v: f32[2]) { %w = Neg(%u) fetch %w }
