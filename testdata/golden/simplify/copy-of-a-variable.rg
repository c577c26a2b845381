// run: simplify
// saved: v = [1, 2] : i32[2]
graph(%x: i32[2]) {
  %v = VariableV2 {dtype = i32, shape = shape[2]}
  %read = Identity(%v)
  %one = Const {value = 1} : i32[]
  // kept: the assignment overwrites the memory of `read`
  %copy = Mul(%read, %one)
  %assign = Assign(%v, %x) after(%copy)
  %same = Mul(%x, %one)
  %y = Add(%copy, %same) after(%assign)
  fetch %y
}
