// run: simplify, dce
// feed: sizes = [6, 1] : i32[2]
graph(%x: f32[?, 1, 3], %k: f32[2, 3], %p: bool[3], %sizes: i32[2]) {
  %zeros = Const {value = [0, 0, 0]} : i32[3]
  %all = Const {value = [-1, 1, 3]} : i32[3]
  %ones = Const {value = [1, 1, 1]} : i32[3]
  %slice = Slice(%x, %zeros, %all)
  %strided = StridedSlice(%slice, %zeros, %zeros, %ones) {end_mask = 7}
  %tiled = Tile(%strided, %ones)
  %nothing = Const {value = 0} : i32[3, 2]
  %padded = Pad(%tiled, %nothing)
  %middle = Const {value = [1]} : i32[1]
  %reversed = ReverseV2(%padded, %middle)
  %shape = Shape(%x)
  %spread = BroadcastTo(%reversed, %shape)
  %largest = Max(%spread, %middle) {keep_dims = true}
  %checked = EnsureShape(%largest) {shape = shape[?, 1, 3]}
  %sum = Sum(%checked, %middle)
  %backward = Const {value = [1, 1, -1]} : i32[3]
  // kept: it has the shape, but not the order
  %flipped = StridedSlice(%x, %zeros, %zeros, %backward) {begin_mask = 7, end_mask = 7}
  %first = Const {value = [0]} : i32[1]
  // kept: the batch may have any size
  %total = Sum(%x, %first) {keep_dims = true}
  %tanh = Tanh(%x)
  %measured = Shape(%tanh)
  %zero = Const {value = 0.0} : f32[]
  %filled = Fill(%shape, %zero)
  %known = OnesLike(%k)
  %true = Const {value = true} : bool[]
  %chosen = SelectV2(%true, %k, %zero)
  // skipped: may decide its shape
  %grown = SelectV2(%true, %zero, %k)
  %not = LogicalNot(%p)
  %swapped = SelectV2(%not, %k, %zero)
  %shapeless = Reshape(%k, %sizes)
  // skipped: the shape may be another
  %column = EnsureShape(%shapeless) {shape = shape[6, 1]}
  fetch %column, %sum, %flipped, %total, %measured, %filled, %known, %chosen, %grown, %swapped
}
