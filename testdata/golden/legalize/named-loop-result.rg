// run: legalize
// target: tf-1.3
// Callers fetch `loop:1`, and TensorFlow 1.3 has no IdentityN to carry that name.
graph(%x: f32[?]) {
  %zero = Const {value = 0} : i32[]
  %loop = StatelessWhile(%zero, %x) {cond = @below, body = @step}
  %count = Neg(%loop)
  fetch %loop:1, %count
}
function @below(%i: i32[], %x: f32[?]) {
  %three = Const {value = 3} : i32[]
  %less = Less(%i, %three)
  fetch %less
}
function @step(%i: i32[], %x: f32[?]) {
  %one = Const {value = 1} : i32[]
  %next = AddV2(%i, %one)
  %doubled = AddV2(%x, %x)
  fetch %next, %doubled
}
