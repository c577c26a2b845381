// run: convert-floats(from=f64, to=f32)
// tolerance: 0.00001
// feed: n = 3 : i32[]
graph(%n: i32[], %p: bool[], %x: f64[2]) {
  %zero = Const {value = 0} : i32[]
  %shape = Const {value = [2]} : i32[1]
  %empty = TensorListReserve(%shape, %n) {element_dtype = f64}
  %loop = StatelessWhile(%zero, %x, %n, %p, %empty) {cond = @below, body = @step}
  %all = TensorListStack(%loop:4, %shape) {element_dtype = f64}
  %last = Neg(%loop:1)
  fetch %all, %last
}
function @below(%i: i32[], %x: f64[2], %n: i32[], %p: bool[], %list: variant[]) {
  %less = Less(%i, %n)
  fetch %less
}
function @step(%i: i32[], %x: f64[2], %n: i32[], %p: bool[], %list: variant[]) {
  %one = Const {value = 1} : i32[]
  %next = AddV2(%i, %one)
  %chosen = StatelessIf(%p, %x) {then_branch = @third, else_branch = @same, Tout = [f64]}
  %longer = TensorListSetItem(%list, %i, %chosen)
  fetch %next, %chosen, %n, %p, %longer
}
function @third(%a: f64[2]) {
  %three = Const {value = 3.0} : f64[]
  %quotient = RealDiv(%a, %three)
  fetch %quotient
}
function @same(%a: f64[2]) { fetch %a }
