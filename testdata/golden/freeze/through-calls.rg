// run: freeze
// saved: a = [1.0, 2.0] : f32[2]
// saved: b = [3.0, 4.0] : f32[2]
// saved: scale = 5.0 : f32[]
// One function serves three variables: those of one type share a specialised copy.
graph(%x: f32[2]) {
  %a = VarHandleOp {dtype = f32, shape = shape[2]}
  %b = VarHandleOp {dtype = f32, shape = shape[2]}
  %scale = VarHandleOp {dtype = f32, shape = shape[]}
  %both = IdentityN(%x, %a)
  %first = StatefulPartitionedCall(%both, %both:1) {f = @layer, Tout = [f32], _read_only_resource_inputs = [1]}
  %second = layer(%first, %b) : f32[2]
  %y = StatefulPartitionedCall(%second, %scale) {f = @outer, Tout = [f32]}
  fetch %y
}

function @outer(%x: f32[2], %w: resource[]) {
  %y = StatefulPartitionedCall(%x, %w) {f = @layer, Tout = [f32]}
  fetch %y
}

function @layer(%x: f32[2], %w: resource[]) {
  %hint = DisableCopyOnRead(%w)
  %read = ReadVariableOp(%w) after(%hint) {dtype = f32}
  %y = Mul(%x, %read)
  fetch %y
}
