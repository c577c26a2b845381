// run: dce
// unchecked: the variable has no saved value
// The table in use gets its initializer listed, and the variable keeps `init`. Training goes.
graph(%word: string[?]) {
  %table = HashTableV2 {key_dtype = string, value_dtype = f32, shared_name = "words"}
  %same_table = HashTableV2 {key_dtype = string, value_dtype = f32, shared_name = "words"}
  %idle_table = HashTableV2 {key_dtype = string, value_dtype = f32}
  %keys = Const {value = ["a"]} : string[1]
  %values = Const {value = [1.0]} : f32[1]
  %fill = InitializeTableV2(%same_table, %keys, %values)
  %fill_idle = InitializeTableV2(%idle_table, %keys, %values)
  %zero = Const {value = 0.0} : f32[]
  %v = VariableV2 {dtype = f32, shape = shape[]}
  %assign = Assign(%v, %zero)
  %init = NoOp after(%assign)
  %step = AssignSub(%v, %zero)
  %train = NoOp after(%step)
  %found = LookupTableFindV2(%table, %word, %zero)
  %y = Mul(%found, %v)
  fetch %y
}
