// run: fuse-steps, dce
// unchecked: the tests of the crate `data` run pipelines
graph() {
  %zero = Const {value = 0} : i64[]
  %ten = Const {value = 10} : i64[]
  %two = Const {value = 2} : i64[]
  %range = RangeDataset(%zero, %ten, %two) {output_types = [i64], output_shapes = [shape[]]}
  %first = ParallelMapDatasetV2(%range, %ten, %two) {f = @add, Targuments = [i64], output_types = [i64], output_shapes = [shape[]]}
  %second = MapDataset(%first, %two) {f = @add, Targuments = [i64], output_types = [i64], output_shapes = [shape[]]}
  %large = FilterDataset(%second, %two) {predicate = @above, Targuments = [i64], output_types = [i64], output_shapes = [shape[]]}
  %larger = FilterDataset(%large, %ten) {predicate = @above, Targuments = [i64], output_types = [i64], output_shapes = [shape[]]}
  // skipped: other users
  %again = FilterDataset(%larger, %zero) {predicate = @above, Targuments = [i64], output_types = [i64], output_shapes = [shape[]]}
  %both = ConcatenateDataset(%larger, %again) {output_types = [i64], output_shapes = [shape[]]}
  fetch %both
}

function @add(%x: i64[], %y: i64[]) {
  %sum = AddV2(%x, %y)
  fetch %sum
}

function @above(%x: i64[], %y: i64[]) {
  %holds = Greater(%x, %y)
  fetch %holds
}
