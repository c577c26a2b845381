// run: legalize-types
// target: tf-1.3
// Each op wraps as it did: the sum is cut to 8 bits before it is compared.
graph(%a: u8[4], %b: u8[4], %c: u8[2, 3], %flags: bool[3]) {
  %difference = Sub(%a, %b)
  %seven = Const {value = 7} : u8[]
  %larger = Maximum(%difference, %seven)
  %product = MatMul(%c, %c) {transpose_b = true}
  %axis = Const {value = 0} : i32[]
  %first = ArgMax(%flags, %axis)
  fetch %larger, %product, %first
}
