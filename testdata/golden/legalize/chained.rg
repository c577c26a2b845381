// run: legalize
// target: tf-1.3
// feed: shape = [2, 2, 3] : i64[3]
// The rule for `BroadcastTo` leaves int64 shapes behind, which are then narrowed.
graph(%x: f32[?, 3], %shape: i64[3]) {
  %row = Const {value = [[1.0, -0.0, 3.0]]} : f32[1, 3]
  %spread = BroadcastTo(%row, %shape)
  %sum = AddV2(%x, %row)
  fetch %spread, %sum
}
