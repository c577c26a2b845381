// run: legalize-types
// target: tf-1.3
// A node without results has a kernel to miss too, and keeps its types.
// unchecked: nothing initializes the variable
graph(%x: bf16[2], %y: f32[2]) {
  %v = VarHandleOp {dtype = bf16, shape = shape[2], shared_name = "v"}
  // skipped: no type that the target has gives the same results
  %check = AssignAddVariableOp(%v, %x)
  %z = Identity(%y) after(%check)
  fetch %z
}
