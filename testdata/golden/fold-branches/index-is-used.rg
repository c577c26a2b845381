// run: fold-branches
graph(%x: f32[2]) {
  %yes = Const {value = true} : bool[]
  %switch = Switch(%x, %yes)
  // skipped: the index of its live operand is used
  %merge = Merge(%switch, %switch:1)
  fetch %merge:1
}
