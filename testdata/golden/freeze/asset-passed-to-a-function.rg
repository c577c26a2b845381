// run: freeze
// feed: word = ["blue", "grey", "red"] : string[3]
// The call still takes a path, which nobody has to feed any more.
graph(%word: string[?]) {
  %table = HashTableV2 {key_dtype = string, value_dtype = i64}
  %asset = Placeholder {dtype = string, shape = shape[], _asset = "colours.txt"}
  %fill = StatefulPartitionedCall(%asset, %table) {f = @fill, Tout = []}
  %unknown = Const {value = -1} : i64[]
  %y = LookupTableFindV2(%table, %word, %unknown)
  fetch %y
  init %fill
}

function @fill(%path: string[], %table: resource[]) {
  %load = InitializeTableFromTextFileV2(%table, %path) {key_index = -2, value_index = -1}
}
