// run: simplify, dce
graph(%x: f32[2, 4], %y: f32[?, 4], %m: i32[], %n: i32[], %v: i32[2]) {
  %zero = Const {value = 0} : i32[]
  %one = Const {value = 1} : i32[]
  %last = Const {value = -1} : i32[]
  %rows = Unpack(%x) {num = 2}
  %again = Pack(%rows, %rows:1)
  // skipped: along another axis
  %turned = Pack(%rows, %rows:1) {axis = 1}
  // kept: the order differs
  %swapped = Pack(%rows:1, %rows)
  %halves = Split(%one, %x) {num_split = 2}
  %whole = ConcatV2(%halves, %halves:1, %last)
  %empty = Const {value = 0.0} : f32[0, 4]
  %inner = ConcatV2(%y, %empty, %x, %zero)
  %flat = ConcatV2(%x, %inner, %zero)
  %piece = Split(%zero, %y) {num_split = 1}
  %term = AddN(%piece)
  %pair = Pack(%m, %n)
  %parts = Unpack(%pair) {num = 2}
  %sum = Add(%parts, %parts:1)
  %sizes = ConcatV2(%v, %pair, %zero)
  %at1 = Const {value = [1]} : i32[1]
  %at2 = Const {value = [2]} : i32[1]
  %at3 = Const {value = [3]} : i32[1]
  %head = StridedSlice(%sizes, %at1, %at2, %at1) {begin_mask = 1}
  // kept: it takes a part of each
  %across = Slice(%sizes, %at1, %at2)
  %others = ConcatV2(%pair, %v, %zero)
  %second = StridedSlice(%others, %at1, %at2, %at1) {shrink_axis_mask = 1}
  %triple = Pack(%n, %m, %n)
  %tail = StridedSlice(%triple, %at1, %at3, %at1)
  %picked = GatherV2(%triple, %one, %zero)
  fetch %again, %turned, %swapped, %whole, %flat, %term, %sum, %head, %across, %second, %tail, %picked
}
