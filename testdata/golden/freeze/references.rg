// run: freeze, dce
// saved: w = [1.0, 2.0] : f32[2]
// The optimizer, its unsaved slot, the saver and the initializer of an unused variable all go.
graph(%x: f32[2]) {
  %w = VariableV2 {dtype = f32, shape = shape[2]}
  %slot = VariableV2 {dtype = f32, shape = shape[2]}
  %read = Identity(%w)
  %y = Mul(%x, %read)
  %train = AssignSub(%w, %slot)
  %zeros = Const {value = [0.0, 0.0]} : f32[2]
  %reset = Assign(%slot, %zeros)
  %main_op = NoOp after(%reset)
  %restore = Assign(%w, %zeros)
  fetch %y, %w
  init %main_op
  keep %restore
}
