// run: legalize-types(lossy)
// target: tf-1.3
graph(%n: u8[4]) {
  %wide = Cast(%n) {DstT = u64}
  %buckets = Const {value = 18446744073709551615} : u64[]
  %y = Less(%wide, %buckets)
  fetch %y
}
