// run: legalize
// target: tf-1.3+gpu
// The GPU's `Reshape` takes only an i32 shape. `MatrixSolve` has no GPU kernel at all, and is left to the CPU.
graph(%x: f32[6], %m: f32[1, 1]) {
  %shape = Const {value = [2, 3]} : i64[2]
  %y = Reshape(%x, %shape)
  // kept: it runs on the CPU
  %solved = MatrixSolve(%m, %m)
  fetch %y, %solved
}
