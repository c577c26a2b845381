// run: freeze, dce
// saved: w = 2.0 : f32[]
// saved: total = 0.0 : f32[]
// saved: latest = 0.0 : f32[]
// A metric: `total` is read, but only into `latest`, which nothing reads.
graph(%x: f32[]) {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %total = VarHandleOp {dtype = f32, shape = shape[]}
  %latest = VariableV2 {dtype = f32, shape = shape[]}
  %call = StatefulPartitionedCall(%x, %w, %total) {f = @layer, Tout = [f32, f32]}
  %store = Assign(%latest, %call:1)
  %y = Identity(%call) after(%store)
  fetch %y
}

function @layer(%x: f32[], %w: resource[], %total: resource[]) {
  %read = ReadVariableOp(%w) {dtype = f32}
  %y = Mul(%x, %read)
  %add = AssignAddVariableOp(%total, %y)
  %sum = ReadVariableOp(%total) after(%add) {dtype = f32}
  fetch %y, %sum
}
