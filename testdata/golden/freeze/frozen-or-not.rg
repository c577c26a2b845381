// run: freeze(only=["a"])
// saved: a = 1.0 : f32[]
// saved: b = 2.0 : f32[]
graph(%p: bool[]) {
  %a = VarHandleOp {dtype = f32, shape = shape[]}
  %b = VarHandleOp {dtype = f32, shape = shape[]}
  %if_a = Switch(%a, %p)
  %if_b = Switch(%b, %p)
  %either = Merge(%if_a:1, %if_b)
  %y = ReadVariableOp(%either) {dtype = f32}
  fetch %y
}
