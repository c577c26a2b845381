// run: fold-constants, dce
// Each folded constant must stay in its branch, or the Merge would get both.
graph(%p: bool[], %x: f32[2]) {
  %switch = Switch(%x, %p)
  %then = Identity(%switch:1)
  %three = Const after(%then) {value = 3} : i32[]
  %nine = Mul(%three, %three)
  %size = Size(%switch)
  %y = Merge(%size, %nine)
  fetch %y
}
