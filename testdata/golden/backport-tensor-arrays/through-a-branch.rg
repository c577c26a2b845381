// run: backport-tensor-arrays
// feed: go = true : bool[]
versions(producer = 27)
graph(%x: f32[2], %go: bool[]) {
  %size = Const {value = 1}
  %zero = Const {value = 0}
  %array = TensorArrayV3(%size) {dtype = f32, identical_element_shapes = true}
  %taken = Switch(%array, %go)
  %written = TensorArrayWriteV3(%taken:1, %zero, %x, %array:1)
  %y = TensorArrayReadV3(%taken:1, %zero, %written) {dtype = f32}

  // skipped: its handle reaches the `IdentityN`
  %other = TensorArrayV3(%size) {dtype = f32}
  %passed = IdentityN(%other)
  %count = TensorArraySizeV3(%passed, %other:1)
  fetch %y, %count
}
