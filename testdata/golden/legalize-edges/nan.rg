// run: legalize-edges
// target: tf-1.15
// feed: x = [1.0, nan, -0.0, 3.0] : f32[4]
// feed: y = [nan, 2.0, -1.0, inf] : f32[4]
versions(producer = 2474)
graph(%x: f32[4], %y: f32[4]) {
  %zero = Const {value = 0.0}
  %axis = Const {value = 0}
  %both = Maximum(%x, %y)
  %swapped = Minimum(%zero, %x)
  // kept: the old kernel passes on a NaN in its first operand
  %clipped = Maximum(%x, %zero)
  %most = Max(%x, %axis)
  %sign = Sign(%y)
  fetch %both, %swapped, %clipped, %most, %sign
}
