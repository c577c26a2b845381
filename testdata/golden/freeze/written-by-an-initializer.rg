// run: freeze
// saved: w = 1.0 : f32[]
graph() {
  %w = VariableV2 {dtype = f32, shape = shape[]}
  %path = Const {value = "w.bin"} : string[]
  %file = ReadFile(%path)
  %parsed = ParseTensor(%file) {out_type = f32}
  %reset = Assign(%w, %parsed)
  %y = Neg(%w)
  fetch %y
  init %reset
}
