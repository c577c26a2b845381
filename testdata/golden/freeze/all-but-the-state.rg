// run: freeze(except=["rnn"])
// saved: w = 2.0 : f32[]
// saved: rnn/carry = 1.0 : f32[]
// The function still takes one handle, and the saver still restores that variable.
graph(%x: f32[]) {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %rnn/carry = VarHandleOp {dtype = f32, shape = shape[]}
  %y = StatefulPartitionedCall(%x, %w, %rnn/carry) {f = @cell, Tout = [f32], _read_only_resource_inputs = [1]}
  %path = Placeholder {dtype = string}
  %keys = Const {value = ["w", "rnn/carry"]} : string[2]
  %slices = Const {value = ["", ""]} : string[2]
  %saved = RestoreV2(%path, %keys, %slices) {dtypes = [f32, f32]}
  %restore_w = AssignVariableOp(%w, %saved)
  %restore_carry = AssignVariableOp(%rnn/carry, %saved:1)
  %restore = NoOp after(%restore_w, %restore_carry)
  fetch %y
  keep %restore
}

function @cell(%x: f32[], %w: resource[], %state: resource[]) {
  %old = ReadVariableOp(%state) {dtype = f32}
  %weight = ReadVariableOp(%w) {dtype = f32}
  %scaled = Mul(%old, %weight)
  %new = Add(%scaled, %x)
  %store = AssignVariableOp(%state, %new)
  fetch %new
}
