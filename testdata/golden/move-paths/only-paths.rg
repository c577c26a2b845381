// run: move-paths(from="C:/data", to="/mnt/data")
// unchecked: the tests of the crate `data` run pipelines
graph() {
  %paths = Const {value = ["C:\\data\\a.txt", "C:/data/b.txt", "C:/database/c.txt"]}
  // kept: it looks like a path, but nothing opens it
  %labels = Const {value = ["C:/data/x", "C:/data/y", "C:/data/z"]}
  %pairs = TensorSliceDataset(%labels, %paths) {output_shapes = [shape[], shape[]]}
  %read = MapDataset(%pairs) {f = @read, Targuments = [], output_types = [string, string], output_shapes = [shape[], shape[]]}
  fetch %read
}

function @read(%label: string[], %path: string[]) {
  %contents = ReadFile(%path)
  %folder = Const {value = "C:/data/more/"}
  %joined = Add(%folder, %label)
  %more = ReadFile(%joined)
  %unknown = ReadFile(%contents)
  fetch %more, %unknown
}
