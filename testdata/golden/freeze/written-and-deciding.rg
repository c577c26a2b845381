// run: freeze
// saved: count = 0 : i32[]
// The counter's value reaches no output, but it decides whether a call fails.
graph(%x: f32[]) {
  %count = VariableV2 {dtype = i32, shape = shape[]}
  %one = Const {value = 1} : i32[]
  %add = AssignAdd(%count, %one)
  %first = LessEqual(%add, %one)
  %check = Assert(%first, %one)
  %y = Identity(%x) after(%check)
  fetch %y
}
