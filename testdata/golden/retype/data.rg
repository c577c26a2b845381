// run: retype(node=sum, T=int32), retype(node=both, T=[float64, i32]), retype(node=third, dtype=half), retype(node=product, T=double)
// tolerance: 0.001
// The sum still wraps at 8 bits for its users.
graph(%a: u8[4], %x: f32[4]) {
  %sum = AddV2(%a, %a)
  %both = IdentityN(%x, %sum)
  %number = Cast(%both:1) {DstT = f32}
  %third = Const {value = 0.33333} : f32[]
  %y = PartitionedCall(%number, %third) {f = @times, Tout = [f32]}
  fetch %y
}
function @times(%a: f32[4], %b: f32[]) {
  %product = Mul(%a, %b)
  fetch %product
}
