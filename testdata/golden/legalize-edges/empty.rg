// run: legalize-edges
// target: tf-1.3
versions(producer = 2474)
graph(%nothing: f32[0, 3], %x: f32[2, 5]) {
  %shape = Const {value = [0, -1]}
  %empty = Reshape(%nothing, %shape)
  %sizes = Const {value = [5, -1]}
  %axis = Const {value = 1}
  %parts = SplitV(%x, %sizes, %axis) {num_split = 2}
  fetch %empty, %parts:0, %parts:1
}
