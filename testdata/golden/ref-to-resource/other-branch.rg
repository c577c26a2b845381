// run: ref-to-resource
// saved: mean = 1.0 : f32[]
// The shared memory reaches `y` only when the branch that writes is not taken.
graph(%x: f32[], %training: bool[]) {
  %mean = VariableV2 {dtype = f32, shape = shape[]}
  %mean/read = Identity(%mean)
  %stored = Switch(%mean/read, %training)
  %reference = RefSwitch(%mean, %training)
  %update = AssignAdd(%reference:1, %x)
  %fresh = Neg(%x) after(%update)
  %chosen = Merge(%stored, %fresh)
  %y = Square(%chosen)
  fetch %y
}
