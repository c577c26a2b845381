// run: state-to-io
// saved: rnn/h = [1.0, 2.0] : f32[2]
// One snapshot gives the old value to `next`, and the new one to `y`, which waits for the write.
graph(%x: f32[2]) {
  %rnn/h = VariableV2 {dtype = f32, shape = shape[2]}
  %rnn/h/read = Identity(%rnn/h)
  %next = Add(%rnn/h/read, %x)
  %store = Assign(%rnn/h, %next)
  %y = Neg(%rnn/h/read) after(%store)
  fetch %y
}
