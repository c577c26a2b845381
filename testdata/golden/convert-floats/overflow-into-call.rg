// run: convert-floats(to=f16)
graph(%x: f32[2]) {
  %huge = Const {value = -1e9} : f32[]
  %y = PartitionedCall(%x, %huge) {f = @add, Tout = [f32]}
  fetch %y
}
function @add(%a: f32[2], %b: f32[]) {
  %sum = AddV2(%a, %b)
  fetch %sum
}
