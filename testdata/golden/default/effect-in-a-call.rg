// run: default
// A control edge from a call does not wait for its writes, so an Identity stands between.
regraft 1
versions(producer = 1500)

graph @main(%x: f32[]) {
  %h = VarHandleOp {dtype = f32, shape = shape[], shared_name = "v"} : resource[*]
  %z = Const {value = 0.0} : f32[]
  %i = AssignVariableOp(%h, %z) : ()
  %c = StatefulPartitionedCall(%h, %x) {Tout = [f32], f = @f} : f32[]
  %n = Neg(%c) : f32[]
  %r = ReadVariableOp(%h) after(%n) {dtype = f32} : f32[*]
  %y = Add(%r, %n) : f32[*]
  fetch %y
  init %i
}

function @f(%h: resource[], %x: f32[]) {
  %a = AssignAddVariableOp(%h, %x) : ()
  %k = Const {value = 2.0} : f32[]
  %o = Identity(%k) after(%a) : f32[]
  fetch %o
}
