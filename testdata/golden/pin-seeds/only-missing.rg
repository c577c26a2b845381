// run: pin-seeds(seed=7)
// unchecked: the tests of the crate `data` run pipelines
graph() {
  %zero = Const {value = 0} : i64[]
  %one = Const {value = 1} : i64[]
  %seven = Const {value = 7} : i64[]
  %range = RangeDataset(%zero, %seven, %one) {output_types = [i64], output_shapes = [shape[]]}
  %loose = ShuffleDataset(%range, %seven, %zero, %zero) {output_types = [i64], output_shapes = [shape[]]}
  // skipped: it has a seed
  %seeded = ShuffleDataset(%loose, %seven, %seven, %one) {output_types = [i64], output_shapes = [shape[]]}
  %noise = MapDataset(%seeded) {f = @noise, Targuments = [], output_types = [f32], output_shapes = [shape[2]]}
  fetch %noise
}

function @noise(%x: i64[]) {
  %shape = Const {value = [2]}
  %drawn = RandomUniform(%shape) {dtype = f32}
  fetch %drawn
}
