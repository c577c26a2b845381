// run: freeze, dce
// unchecked: the original reads files
// Two initializers fill one table, and another table's file is not the model's to give away.
graph(%word: string[?]) {
  %asset = Placeholder {dtype = string, shape = shape[], _asset = "colours.txt"}
  %table = HashTableV2 {key_dtype = string, value_dtype = i64, shared_name = "colours"}
  %alias = HashTableV2 {key_dtype = string, value_dtype = i64, shared_name = "colours"}
  %load = InitializeTableFromTextFileV2(%table, %asset) {key_index = -2, value_index = -1, vocab_size = 2}
  %again = InitializeTableFromTextFileV2(%alias, %asset) {key_index = -2, value_index = -1, vocab_size = 2}
  %other = HashTableV2 {key_dtype = string, value_dtype = i64}
  %elsewhere = Const {value = "../../Cargo.toml"} : string[]
  // kept: its file is no asset
  %stays = InitializeTableFromTextFileV2(%other, %elsewhere) {key_index = -2, value_index = -1}
  %unknown = Const {value = -1} : i64[]
  %y = LookupTableFindV2(%alias, %word, %unknown)
  %z = LookupTableFindV2(%other, %word, %unknown)
  fetch %y, %z
  init %load, %again, %stays
}
