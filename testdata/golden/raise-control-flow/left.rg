// run: raise-control-flow
// saved: v = 1.0 : f32[]
graph(%p: bool[], %q: bool[], %x: f32[]) {
  %v = VariableV2 {dtype = f32, shape = shape[]}
  %ref = RefSwitch(%v, %p)
  %switch = Switch(%x, %p)
  %update = AssignAdd(%ref:1, %switch:1)
  // skipped: reference to a variable
  %written = Merge(%switch, %update)
  %other = Switch(%x, %q)
  // skipped: the index that `indexed` gives is used
  %indexed = Merge(%other, %other:1)
  %not = LogicalNot(%p)
  %opposite = Switch(%x, %not)
  // skipped: not part of properly nested
  %unrelated = Merge(%switch:1, %opposite:1)
  fetch %written, %indexed:1, %unrelated
}
