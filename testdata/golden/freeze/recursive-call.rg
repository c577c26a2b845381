// run: freeze
// saved: w = 2.0 : f32[]
graph() {
  %w = VarHandleOp {dtype = f32, shape = shape[]}
  %y = again(%w) : f32[]
  fetch %y
}

function @again(%w: resource[]) {
  %y = again(%w) : f32[]
  fetch %y
}
