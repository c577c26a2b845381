// run: retype(node=ids, dtype=int32), retype(node=y, DstT=f64, interface)
// unchecked: the input and the output change type
graph(%ids: i64[3]) {
  %square = Mul(%ids, %ids)
  %y = Cast(%square) {DstT = f32}
  fetch %y
}
