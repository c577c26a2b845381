// run: inline-calls, dce
// saved: v = 1.0 : f32[]
// No result needs the writes, and no operand orders them.
graph(%x: f32[]) {
  %v = VarHandleOp {dtype = f32, shape = shape[], shared_name = "v"}
  %before = StatefulPartitionedCall(%v, %x) {f = @peek, Tout = [f32, f32]}
  %first = StatefulPartitionedCall(%v, %before) {f = @add, Tout = [f32]}
  %second = StatefulPartitionedCall(%v) after(%first) {f = @double, Tout = []}
  %y = ReadVariableOp(%v) after(%second) {dtype = f32}
  %old = Neg(%before:1)
  fetch %y, %old
}
function @peek(%h: resource[], %a: f32[]) {
  %read = ReadVariableOp(%h) {dtype = f32}
  fetch %a, %read
}
function @add(%h: resource[], %a: f32[]) {
  %write = AssignAddVariableOp(%h, %a)
  %one = Const {value = 1.0} : f32[]
  fetch %one
}
function @double(%h: resource[]) {
  %read = ReadVariableOp(%h) {dtype = f32}
  %write = AssignAddVariableOp(%h, %read)
  target %write
}
