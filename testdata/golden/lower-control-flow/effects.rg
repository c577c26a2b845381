// run: lower-control-flow, dce
// No result needs the writes, yet the read comes after them all.
// saved: v = 1.0 : f32[]
graph(%p: bool[], %x: f32[]) {
  %v = VarHandleOp {dtype = f32, shape = shape[], shared_name = "v"}
  %maybe = If(%p, %v, %x) {then_branch = @add, else_branch = @idle, Tout = []}
  %zero = Const {value = 0} : i32[]
  %loop = While(%zero, %v) after(%maybe) {cond = @below, body = @double}
  %y = ReadVariableOp(%v) after(%loop) {dtype = f32}
  fetch %y
}
function @add(%h: resource[], %a: f32[]) { %write = AssignAddVariableOp(%h, %a) }
function @idle(%h: resource[], %a: f32[]) {}
function @below(%i: i32[], %h: resource[]) {
  %three = Const {value = 3} : i32[]
  %less = Less(%i, %three)
  fetch %less
}
function @double(%i: i32[], %h: resource[]) {
  %read = ReadVariableOp(%h) {dtype = f32}
  %write = AssignAddVariableOp(%h, %read)
  %one = Const {value = 1} : i32[]
  %next = Add(%i, %one)
  fetch %next, %h
}
