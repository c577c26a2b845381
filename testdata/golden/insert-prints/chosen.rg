// run: insert-prints(ops=[Neg, Unpack, Switch], prefixes=[layer], show-name, message="seen:", first-n=0)
// unchecked: regraft does not run `Print`
graph(%x: f32[2], %go: bool[]) {
  %layer/minus = Neg(%x)
  %layer/parts = Unpack(%layer/minus) {num = 2}
  %sum = Add(%layer/parts, %layer/parts:1)
  // skipped: a branch
  %layer/switch = Switch(%sum, %go)
  // kept: its name has another prefix
  %other = Neg(%layer/switch:1)
  %y = Merge(%layer/switch, %other)
  fetch %y
}
