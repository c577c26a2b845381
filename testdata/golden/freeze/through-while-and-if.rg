// run: freeze
// saved: even = 2.0 : f32[]
// saved: odd = 3.0 : f32[]
// The loop swaps two handles on each turn, and a branch then picks one.
graph(%x: f32[], %p: bool[]) {
  %even = VarHandleOp {dtype = f32, shape = shape[]}
  %odd = VarHandleOp {dtype = f32, shape = shape[]}
  %loop = While(%x, %even, %odd) {cond = @small, body = @grow, output_shapes = [shape[], shape[], shape[]]}
  %picked = If(%p, %loop:1, %loop:2) {then_branch = @left, else_branch = @right, Tout = [resource]}
  %y = ReadVariableOp(%picked) {dtype = f32}
  fetch %loop, %y
}

function @small(%x: f32[], %a: resource[], %b: resource[]) {
  %limit = Const {value = 9.0} : f32[]
  %less = Less(%x, %limit)
  fetch %less
}

function @grow(%x: f32[], %a: resource[], %b: resource[]) {
  %step = ReadVariableOp(%a) {dtype = f32}
  %sum = Add(%x, %step)
  fetch %sum, %b, %a
}

function @left(%a: resource[], %b: resource[]) {
  fetch %a
}

function @right(%a: resource[], %b: resource[]) {
  fetch %b
}
