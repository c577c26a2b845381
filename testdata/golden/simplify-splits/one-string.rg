// run: simplify-splits, dce
// unstable: the symbols of the removed nodes are given out again
// feed: line = "the cat  sat" : string[]
// feed: lines = ["a b", "", "c"] : string[3]
graph(%line: string[], %lines: string[?], %needed: i64[]) {
  %separator = Const {value = ""}
  %origin = Const {value = [0, 0]}
  %first = Const {value = [0, 1]}
  %steps = Const {value = [1, 1]}
  %zero = Const {value = [0]}
  %one = Const {value = [1]}
  %axis = Const {value = 0}
  %none = Const {value = []} : i64[0]

  %batch = Pack(%line)
  %split = StringSplitV2(%batch, %separator)
  %ids = StridedSlice(%split, %origin, %first, %steps) {begin_mask = 1, end_mask = 1, shrink_axis_mask = 2}
  %rows = StridedSlice(%split:2, %zero, %one, %one) {shrink_axis_mask = 1}
  %most = Maximum(%rows, %needed)
  %bins = Minimum(%rows, %most)
  %counts = DenseBincount(%ids, %bins, %none)
  %ends = Cumsum(%counts, %axis)

  %many/split = StringSplitV2(%lines, %separator)
  %many/ids = StridedSlice(%many/split, %origin, %first, %steps) {begin_mask = 1, end_mask = 1, shrink_axis_mask = 2}
  %many/rows = StridedSlice(%many/split:2, %zero, %one, %one) {shrink_axis_mask = 1}
  %many/most = Maximum(%many/rows, %needed)
  %many/bins = Minimum(%many/rows, %many/most)
  %many/counts = DenseBincount(%many/ids, %many/bins, %none)
  // skipped: more than one string
  %many/ends = Cumsum(%many/counts, %axis)
  fetch %ends, %many/ends
}
