// run: legalize-ops
// target: tf-1.3
// unchecked: the interpreter has no tables
// Only a mutable table could be imported into.
graph(%keys: string[2], %values: i64[2]) {
  %fixed = HashTableV2 {key_dtype = string, value_dtype = i64}
  %mutable = MutableHashTableV2 {key_dtype = string, value_dtype = i64}
  %fill = LookupTableImportV2(%fixed, %keys, %values)
  %refill = LookupTableImportV2(%mutable, %keys, %values)
  target %fill, %refill
}
