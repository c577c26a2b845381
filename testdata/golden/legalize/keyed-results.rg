// run: legalize-ops
// target: tf-1.3
// A signature's key can follow its value to another node. A tensor name cannot.
graph(%x: f32[2], %y: i32[2]) {
  %keyed = IdentityN(%x, %y)
  // skipped: callers name results of different types
  %named = IdentityN(%x, %y)
  fetch %keyed as scores, %keyed:1 as labels, %named, %named:1
}
