// run: fold-constants(max-growth=0), dce
graph() {
  %bytes = Const {value = [1, 2, 3, 4]} : i8[4]
  // skipped: larger than its operands
  %widened = Cast(%bytes) {DstT = f32}
  %codes = Const {value = [1, 2, 3, 4, 5, 6, 7, 8]} : qu8[8]
  %low = Const {value = -1.0} : f32[]
  %high = Const {value = 1.0} : f32[]
  // skipped: larger than its operands
  %decoded = Dequantize(%codes, %low, %high)
  %floats = Const {value = [1.0, 2.0]} : f32[2]
  %narrowed = Cast(%floats) {DstT = f16}
  fetch %widened, %decoded, %narrowed
}
