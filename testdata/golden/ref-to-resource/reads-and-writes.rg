// run: ref-to-resource
// saved: v = [1.0, 2.0] : f32[2]
graph(%x: f32[2]) {
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %v/Assign = Assign(%v, %x)
  %v/read = Identity(%v)
  %before = Mul(%v/read, %x)
  %add = AssignAdd(%v, %x) after(%before)
  %rows = Const {value = [1, 0]} : i32[2]
  %scatter = ScatterSub(%add, %rows, %before)
  %direct = Neg(%scatter)
  // It shares the variable's memory, and so sees both writes.
  %late = Add(%v/read, %direct)
  %ready = IsVariableInitialized(%v)
  // kept: a scratch variable has no twin
  %scratch = TemporaryVariable {dtype = f32, shape = shape[2]}
  fetch %before, %late, %ready
}
