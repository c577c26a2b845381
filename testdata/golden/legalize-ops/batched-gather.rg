// run: legalize-ops
// target: tf-1.3
// Each row is indexed by its own indices. Without batch dimensions the attribute only has to go.
graph(%table: f32[2, 3, 4]) {
  %indices = Const {value = [[2, 0], [1, 1]]} : i32[2, 2]
  %middle = Const {value = 1} : i32[]
  %last = Const {value = -1} : i32[]
  %rows = GatherV2(%table, %indices, %middle) {batch_dims = 1}
  %columns = GatherV2(%table, %indices, %last) {batch_dims = 1}
  %plain = GatherV2(%table, %indices, %middle) {batch_dims = 0}
  fetch %rows, %columns, %plain
}
