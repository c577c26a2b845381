// run: legalize-types
// target: tf-1.3
// The axis is 0 or 1 whatever is fed, so there is no notice that it might wrap.
graph(%x: f32[2, 3], %n: i64[]) {
  %two = Const {value = 2} : i64[]
  %axis = FloorMod(%n, %two)
  %y = Sum(%x, %axis)
  fetch %y
}
