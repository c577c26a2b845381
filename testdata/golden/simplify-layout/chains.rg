// run: simplify-layout
graph(%x: f32[?, 2, 3], %any: f32[*], %pooled: f32[?, 1, 1, 4], %open: f32[?, 1, ?], %perm: i32[3]) {
  // feed: any = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : f32[2, 3]
  // feed: perm = [2, 0, 1] : i32[3]
  %roll = Const {value = [1, 2, 0]}
  %once = Transpose(%x, %roll)
  %twice = Transpose(%once, %roll)

  %swap = Const {value = [1, 0]}
  %there = Transpose(%any, %swap)
  %back = Transpose(%there, %swap)

  %rows = Const {value = [-1, 3]}
  %sixes = Const {value = [-1, 6]}
  %matrix = Reshape(%x, %rows)
  %flat = Reshape(%matrix, %sixes)

  %first = Const {value = [0, 3, 1, 2]}
  %units_moved = Transpose(%pooled, %first)
  %features = Squeeze(%units_moved) {squeeze_dims = [2, 3]}

  %two = Const {value = 2}
  %squeezed = Squeeze(%open) {squeeze_dims = [1]}
  %one = Const {value = 1}
  %restored = ExpandDims(%squeezed, %one)
  // kept: no one op puts an axis elsewhere among two unknown sizes
  %elsewhere = ExpandDims(%squeezed, %two)

  %inner = Const {value = [0, 2, 1]}
  %shuffled = Transpose(%x, %inner)
  // kept: the transpose changes the order of the elements
  %mixed = Reshape(%shuffled, %sixes)
  // kept: its permutation is not known
  %dynamic = Transpose(%shuffled, %perm)
  fetch %twice, %back, %flat, %features, %restored, %elsewhere, %mixed, %dynamic
}
