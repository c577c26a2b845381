// run: legalize-types
// target: tf-1.3
// Near misses: the target takes int64 here, so even the largest one stays.
graph(%x: i64[4, 3]) {
  %begin = Const {value = [1]} : i64[1]
  %end = Const {value = [9223372036854775807]} : i64[1]
  // kept: the target has this kernel
  %tail = StridedSlice(%x, %begin, %end, %begin)
  %picked = Gather(%x, %begin)
  fetch %tail, %picked
}
