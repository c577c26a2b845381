// run: dce
// `decoded` becomes a placeholder. A default stays, and so does a node of which another result is needed.
graph(%x: f32[2]) {
  %file = Placeholder {dtype = f32, shape = shape[2]}
  %decoded = CheckNumerics(%file) {message = "file"}
  %scaled = Neg(%decoded)
  %one = Const {value = 1.0} : f32[]
  %gain = PlaceholderWithDefault(%one) {shape = shape[]}
  // skipped: would not serve all of its users
  %pair = Unpack(%x) {num = 2}
  %sum = AddN(%gain, %pair, %pair:1)
  %y = Mul(%scaled, %sum)
  feed %scaled, %gain, %pair
  fetch %y
}
