// run: freeze
// saved: w = 1.0 : f32[]
graph() {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %y = CustomLookup(%w) : f32[]
  fetch %y
}
