// run: fold-branches
// unchecked: the output has no value
graph(%x: f32[2]) {
  %no = Const {value = false} : bool[]
  %switch = Switch(%x, %no)
  // skipped: in a branch that is never taken
  %y = Neg(%switch:1)
  fetch %y
}
