// run: prune-controls
// saved: v = [1.0, 2.0] : f32[2]
// saved: r = [3.0, 4.0] : f32[2]
graph(%x: f32[2]) {
  %v = VariableV2 {dtype = f32, shape = shape[2]}
  %view = Identity(%v)
  %twice = Add(%view, %view)
  // kept: `view` shares the variable's memory, so the sum must be taken first
  %assign = Assign(%v, %x) after(%twice)

  %r = VarHandleOp {dtype = f32, shape = shape[2], shared_name = "r"}
  %read = ReadVariableOp(%r) {dtype = f32}
  %negated = Neg(%read)
  %zeros = ZerosLike(%read)
  // The edge moves to the read, and stays although the operand implies it: `zeros` may be folded.
  %write = AssignVariableOp(%r, %zeros) after(%negated)
  fetch %twice, %negated
  target %assign, %write
}
