// run: cse
// Merging the constants shows that the products are the same, and then the splits.
graph(%x: f32[?, 2]) {
  %two = Const {value = 2.0} : f32[]
  %also_two = Const {value = 2.0} : f32[]
  %a = Mul(%x, %two)
  %b = Mul(%x, %also_two)
  %axis = Const {value = 1} : i32[]
  %halves = Split(%axis, %a) {num_split = 2}
  %again = Split(%axis, %b) {num_split = 2}
  %y = Sub(%halves, %again:1)
  // skipped: callers know it by name
  %z = Sub(%again, %halves:1)
  fetch %y, %z
}
