// run: legalize-types
// target: tf-1.3
// A near miss: the difference wraps in u32, and would not in i64.
graph(%n: u8[4]) {
  %wide = Cast(%n) {DstT = u32}
  %hundred = Const {value = 100} : u32[]
  // skipped: no type that the target has
  %less = Sub(%wide, %hundred)
  %y = Cast(%less) {DstT = f64}
  fetch %y
}
