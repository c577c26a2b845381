// run: state-to-io, dce
// saved: total = 1.0 : f32[]
graph(%x: f32[], %flag: bool[]) {
  %total = VarHandleOp {dtype = f32, shape = shape[]}
  %first = StatefulPartitionedCall(%x, %total) {f = @accumulate, Tout = [f32]}
  %second = If(%flag, %first, %total) {then_branch = @accumulate, else_branch = @peek, Tout = [f32]}
  %zero = Const {value = 0} : i32[]
  %loop = While(%zero, %second, %total) {cond = @few, body = @step}
  %y = ReadVariableOp(%loop:2) {dtype = f32}
  fetch %y, %second
}

function @accumulate(%value: f32[], %handle: resource[]) {
  %old = ReadVariableOp(%handle) {dtype = f32}
  %add = AssignAddVariableOp(%handle, %value) after(%old)
  fetch %old
  target %add
}

function @peek(%value: f32[], %handle: resource[]) {
  %now = ReadVariableOp(%handle) {dtype = f32}
  fetch %now
}

function @few(%i: i32[], %value: f32[], %handle: resource[]) {
  %three = Const {value = 3} : i32[]
  %less = Less(%i, %three)
  fetch %less
}

function @step(%i: i32[], %value: f32[], %handle: resource[]) {
  %one = Const {value = 1} : i32[]
  %next = Add(%i, %one)
  %sub = AssignSubVariableOp(%handle, %value)
  fetch %next, %value, %handle
  target %sub
}
