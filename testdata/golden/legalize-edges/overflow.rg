// run: legalize-edges
// target: tf-1.15
// feed: a = [-128, 127, 7, -7] : i8[4]
// feed: b = [127, -128, -2, 7] : i8[4]
versions(producer = 2474)
graph(%a: i8[4], %b: i8[4], %x: f32[?]) {
  %quotient = FloorDiv(%a, %b)
  %axis = Const {value = 0}
  %mean = Mean(%a, %axis)
  %root = Sqrt(%x)
  %size = Size(%x)
  %two = Const {value = 2}
  // skipped: keep it from overflowing
  %half = FloorDiv(%size, %two)
  fetch %quotient, %mean, %root, %half
}
