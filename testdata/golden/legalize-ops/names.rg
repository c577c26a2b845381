// run: legalize-ops
// target: tf-1.15
graph(%x: f32[2]) {
  %a_b = Neg(%x)
  %"a>b" = Abs(%a_b)
  // skipped: callers know it
  %"out>put" = Add(%"a>b", %x) after(%"a>b")
  fetch %"out>put"
}
