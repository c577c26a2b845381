// run: default
// The write must still wait for the read, once the shape is a constant.
regraft 1
versions(producer = 1500)

graph @main(%x: f32[4]) {
  %h = VarHandleOp {dtype = f32, shape = shape[4], shared_name = "v"} : resource[*]
  %one = Const {value = 1.0} : f32[4]
  %i = AssignVariableOp(%h, %one) : ()
  %t1 = Tanh(%x) : f32[4]
  %t2 = Tanh(%t1) : f32[4]
  %a0 = AssignAddVariableOp(%h, %t2) : ()
  %r = ReadVariableOp(%h) after(%a0) {dtype = f32} : f32[*]
  %s = Shape(%r) : i32[?]
  %k = Const {value = 5.0} : f32[]
  %z = Fill(%s, %k) : f32[*]
  %a = AssignVariableOp(%h, %z) : ()
  %y = Identity(%r) after(%a) : f32[*]
  fetch %y
  init %i
}
