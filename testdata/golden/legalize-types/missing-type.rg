// run: legalize-types
// target: tf-1.3
// The release has no u32. The counter stays below its limit, so nothing can wrap.
graph(%n: u8[], %x: f32[2]) {
  %limit = Cast(%n) {DstT = u32}
  %zero = Const {value = 0} : u32[]
  %loop = StatelessWhile(%zero, %limit, %x) {cond = @below, body = @step}
  %count = Cast(%loop) {DstT = f32}
  %y = Mul(%loop:2, %count)
  fetch %y
}
function @below(%i: u32[], %limit: u32[], %x: f32[2]) {
  %less = Less(%i, %limit)
  fetch %less
}
function @step(%i: u32[], %limit: u32[], %x: f32[2]) {
  %one = Const {value = 1} : u32[]
  %next = AddV2(%i, %one)
  %negated = Neg(%x)
  fetch %next, %limit, %negated
}
