// run: simplify-layout
graph(%x: f32[2, 3, 4], %n: i32[2, 3, 4]) {
  %there = Const {value = [2, 0, 1]}
  %back = Const {value = [1, 2, 0]}
  %zero = Const {value = 0}
  %minus_one = Const {value = -1}
  %t = Transpose(%x, %there)
  %halves = Split(%zero, %t) {num_split = 2}
  %larger = Greater(%halves:0, %halves:1)
  %picked = Select(%larger, %halves:0, %halves:1)
  %summed = AddN(%picked, %halves:1, %picked)
  %joined = ConcatV2(%summed, %halves:0, %minus_one)
  %times = Const {value = [1, 2, 1]}
  %tiled = Tile(%joined, %times)
  %begin = Const {value = [0, 1, 2]}
  %size = Const {value = [-1, 3, 4]}
  %sliced = Slice(%tiled, %begin, %size)
  %from = Const {value = [0, 2]}
  %to = Const {value = [1, 0]}
  %by = Const {value = [1, -1]}
  %strided = StridedSlice(%sliced, %from, %to, %by) {end_mask = 1}
  %restored = Transpose(%strided, %back)
  %y = Neg(%restored)

  %last = Const {value = [0, 2, 1]}
  %one = Const {value = 1}
  %scores = Transpose(%x, %last)
  %best = ArgMax(%scores, %one)
  %counts = Transpose(%n, %last)
  %total = Sum(%counts, %minus_one)
  fetch %y, %best, %total
}
