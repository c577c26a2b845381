// run: legalize-edges(accept), legalize
// target: tf-1.15
versions(producer = 2474)
graph(%x: f32[4]) {
  %root = Sqrt(%x)
  fetch %root
}
