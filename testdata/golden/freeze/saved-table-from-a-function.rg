// run: freeze
graph(%word: string[?], %keys: string[?], %values: f32[?]) {
  %counts = StatefulPartitionedCall() {f = @create, Tout = [resource]}
  %zero = Const {value = 0.0} : f32[]
  %y = LookupTableFindV2(%counts, %word, %zero)
  %restore = StatefulPartitionedCall(%counts, %keys, %values) {f = @restore, Tout = []}
  fetch %y
  keep %restore
}

function @create() {
  %table = MutableHashTableV2 {key_dtype = string, value_dtype = f32, shared_name = "counts"}
  fetch %table
}

function @restore(%table: resource[], %keys: string[?], %values: f32[?]) {
  %import = LookupTableImportV2(%table, %keys, %values)
}
