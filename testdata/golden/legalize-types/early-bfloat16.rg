// run: legalize-types
// target: tf-1.3
// The release casts bf16 only to and from f32, and cuts where it should round.
graph(%x: bf16[3], %y: bf16[3]) {
  %whole = Cast(%x) {DstT = i32}
  %product = Mul(%x, %y)
  // The larger of two needs no rounding.
  %larger = Maximum(%x, %y)
  fetch %whole, %product, %larger
}
