// run: fold-branches
graph(%x: f32[2]) {
  %p = Const {value = true} : bool[]
  %switch = Switch(%x, %p)
  %negated = Neg(%switch)
  %y = Merge(%negated, %switch:1)
  feed %p
  fetch %y
}
