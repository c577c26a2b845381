// run: inference
// saved: w = [[1.0, 2.0], [3.0, 4.0]] : f32[2, 2]
// saved: gain = [2.0, 0.5] : f32[2]
// feed: is_training = false : bool[]
// Only the branch for training writes to `gain`.
graph(%x: f32[?, 2]) {
  %is_training = Placeholder {dtype = bool}
  %w = VariableV2 {dtype = f32, shape = shape[2, 2]} on "/gpu:0"
  %gain = VariableV2 {dtype = f32, shape = shape[2]}
  %read = Identity(%w) {_class = ["loc:@w"]}
  %product = MatMul(%x, %read) on "/gpu:0"
  %stopped = StopGradient(%product)
  %pivot = Switch(%is_training, %is_training)
  %then = Identity(%pivot:1)
  %else = Identity(%pivot)
  %decay = Const after(%then) {value = [0.1, 0.1]} : f32[2]
  %ref = RefSwitch(%gain, %is_training)
  %updated = AssignSub(%ref:1, %decay)
  %two = Const after(%else) {value = 2.0} : f32[]
  %kept = Mul(%ref, %two)
  %scale = Merge(%kept, %updated)
  %y = Mul(%stopped, %scale)
  fetch %y
}
