// run: extract(inputs=[negated])
graph(%p: bool[], %x: f32[]) {
  %switch = Switch(%x, %p)
  %negated = Neg(%switch:1)
  %y = Merge(%switch, %negated)
  fetch %y
}
