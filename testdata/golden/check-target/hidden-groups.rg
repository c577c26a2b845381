// run: check-target
// target: tf-1.3
// feed: open = [[[[1.0, 2.0]]]] : f32[1, 1, 1, 2]
// Only a run can tell whether `unsure` is grouped.
versions(producer = 2474)

graph(%known: f32[1, 1, 1, 2], %open: f32[1, 1, 1, ?], %w: f32[1, 1, 2, 2]) {
  %sure = Conv2D(%known, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %unsure = Conv2D(%open, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  fetch %sure, %unsure
}
