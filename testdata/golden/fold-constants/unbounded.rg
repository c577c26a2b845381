// run: fold-constants, dce
// unchecked: it would take gigabytes
graph() {
  %zero = Const {value = 0} : i64[]
  %one = Const {value = 1} : i64[]
  %many = Const {value = 4000000000} : i64[]
  // skipped: cannot be told beforehand
  %ragged = RaggedRange(%zero, %many, %one)
  %ids = Const {value = [2000000000]} : i32[1]
  %row = Const {value = [1.0]} : f32[1]
  %first = Const {value = 0} : i32[]
  // skipped: cannot be told beforehand
  %sums = SegmentSum(%row, %ids)
  // skipped: larger than its operands
  %dense = SparseToDense(%first, %ids, %one, %zero)
  // skipped: its text could grow too long
  %text = AsString(%one) {width = 2000000000}
  %image = Const {value = 1.0} : f32[1, 200, 200, 1]
  // skipped: it would take too long
  %pooled = MaxPool(%image) {ksize = [1, 200, 200, 1], strides = [1, 1, 1, 1], padding = "SAME"}
  %mask = Const {value = [true, false, true]} : bool[3]
  %where = Where(%mask)
  fetch %ragged:1, %sums, %dense, %text, %pooled, %where
}
