// run: prune-loops
// saved: total = [1.0, 2.0] : f32[2]
// No result is used. Only `idle` goes, and the loop still waits for the check that it came from.
graph(%x: f32[2]) {
  %total = VarHandleOp {dtype = f32, shape = shape[2], shared_name = "total"}
  %zero = Const {value = 0}
  %check = CheckNumerics(%x) {message = "x"}
  %loop = While(%zero, %check, %total, %x) {cond = @cond, body = @body}
  // kept: it comes after the loop's writes
  %read = ReadVariableOp(%total) after(%loop) {dtype = f32}
  fetch %read
}
function @cond(%i: i32[], %idle: f32[2], %handle: resource[], %step: f32[2]) {
  %three = Const {value = 3}
  %less = Less(%i, %three)
  fetch %less
}
function @body(%i: i32[], %idle: f32[2], %handle: resource[], %step: f32[2]) {
  %one = Const {value = 1}
  %j = Add(%i, %one)
  %still = Neg(%idle)
  // kept: an effect depends on the state
  %add = AssignAddVariableOp(%handle, %step)
  %twice = Add(%step, %step)
  fetch %j, %still, %handle, %twice
  target %add
}
