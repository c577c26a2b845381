// run: freeze
// Without its saver, the table would be empty.
graph(%word: string[?]) {
  %counts = MutableHashTableV2 {key_dtype = string, value_dtype = f32}
  %zero = Const {value = 0.0} : f32[]
  %y = LookupTableFindV2(%counts, %word, %zero)
  %path = Placeholder {dtype = string}
  %keys = Const {value = ["counts-keys", "counts-values"]} : string[2]
  %slices = Const {value = ["", ""]} : string[2]
  %saved = RestoreV2(%path, %keys, %slices) {dtypes = [string, f32]}
  %restore = LookupTableImportV2(%counts, %saved, %saved:1)
  fetch %y
  keep %restore
}
