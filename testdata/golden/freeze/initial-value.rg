// run: freeze, dce
// unchecked: nothing runs the original's initializer
graph() {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %two = Const {value = 2.0} : f32[]
  %w/Assign = AssignVariableOp(%w, %two)
  %y = ReadVariableOp(%w) {dtype = f32}
  fetch %y
}
