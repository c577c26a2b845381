// run: fold-constants, dce
graph() {
  %dims = Const {value = [64, 64]} : i32[2]
  %three = Const {value = 3.0} : f32[]
  %filled = Fill(%dims, %three)
  %repeated = Mul(%filled, %three)
  %row = Const {value = [[1.0, 2.0]]} : f32[1, 2]
  // skipped: larger than its operands
  %tiled = Tile(%row, %dims)
  fetch %repeated, %tiled
}
