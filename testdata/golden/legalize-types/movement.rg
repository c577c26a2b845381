// run: legalize-types
// target: tf-1.3
// No casts lie between ops that only move elements.
graph(%x: u16[2, 2]) {
  %twice = Const {value = [2, 1]} : i32[2]
  %tall = Tile(%x, %twice)
  %y = Tile(%tall, %twice)
  fetch %y
}
