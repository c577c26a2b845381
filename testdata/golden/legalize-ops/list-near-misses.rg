// run: legalize-ops
// target: tf-1.15
// Only a list with an op that the target lacks is lowered, and only if all of its uses can be seen.
graph(%x: f32[3, 2]) {
  %row = Const {value = [2]} : i64[1]
  %short_row = Const {value = [2]} : i32[1]
  %one = Const {value = 1} : i32[]

  %lowered = TensorListFromTensor(%x, %row)
  %a = TensorListGetItem(%lowered, %one, %row) {element_dtype = f32}

  // kept: the target has all of its ops
  %legal = TensorListFromTensor(%x, %short_row)
  %b = TensorListGetItem(%legal, %one, %short_row) {element_dtype = f32}

  %inner = TensorListFromTensor(%x, %row)
  // skipped: put in another list or optional
  %c = TensorListGetItem(%inner, %one, %row) {element_dtype = f32}
  %outer = OptionalFromValue(%inner)
  %d = OptionalHasValue(%outer)
  fetch %a, %b, %c, %d
}
