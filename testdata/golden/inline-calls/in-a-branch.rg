// run: inline-calls, dce
// Results that ignore the operand in the branch must still be dead with it.
graph(%p: bool[], %x: f32[]) {
  %switch = Switch(%x, %p)
  %call = PartitionedCall(%switch:1, %x) {f = @f, Tout = [f32, f32]}
  %y = Merge(%call, %switch)
  %z = Merge(%call:1, %switch)
  fetch %y, %z
}
function @f(%a: f32[], %b: f32[]) {
  %two = Const {value = 2.0} : f32[]
  fetch %two, %b
}
