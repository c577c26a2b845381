// run: fold-constants
// unchecked: it draws random numbers, and divides by zero
graph() {
  %fed = Const {value = 1.0} : f32[]
  %from_fed = Neg(%fed)
  %one = Const {value = 1} : i32[]
  %zero = Const {value = 0} : i32[]
  // skipped: it cannot be evaluated
  %quotient = FloorDiv(%one, %zero)
  %dims = Const {value = [2]} : i32[1]
  // skipped: does not follow from its operands
  %noise = RandomUniform(%dims) {dtype = f32}
  // skipped: does not follow from its operands
  %list = TensorListReserve(%dims, %one) {element_dtype = f32}
  // skipped: does not follow from its operands
  %knob = PlaceholderWithDefault(%one) {shape = shape[]}
  %turned = Neg(%knob)
  %huge_dims = Const {value = [1000000, 1000000]} : i32[2]
  // skipped: larger than its operands
  %huge = Fill(%huge_dims, %one)
  feed %fed
  fetch %from_fed, %quotient, %noise, %list, %turned, %huge
}
