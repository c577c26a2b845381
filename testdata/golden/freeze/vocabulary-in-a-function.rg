// run: freeze, dce
// feed: word = ["blue", "grey", "red"] : string[3]
// As TensorFlow 2 exports it: the path waits in a variable, and a function fills the table.
graph(%word: string[?]) {
  %table = HashTableV2 {key_dtype = string, value_dtype = i64, shared_name = "colours"}
  %asset = Placeholder {dtype = string, shape = shape[], _asset = "colours.txt"}
  %path = VarHandleOp {dtype = string, shape = shape[]}
  %store = AssignVariableOp(%path, %asset)
  %read = ReadVariableOp(%path) after(%store) {dtype = string}
  %fill = StatefulPartitionedCall(%read, %table) {f = @fill, Tout = [i32]}
  %setup = NoOp after(%fill, %store)
  %unknown = Const {value = -1} : i64[]
  %y = LookupTableFindV2(%table, %word, %unknown)
  fetch %y
  init %setup
}

function @fill(%path: string[], %table: resource[]) {
  %load = InitializeTableFromTextFileV2(%table, %path) {key_index = -2, value_index = -1}
  %one = Const after(%load) {value = 1} : i32[]
  fetch %one
}
