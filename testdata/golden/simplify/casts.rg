// run: simplify, dce
graph(%h: f16[2], %i: i32[2], %b: u8[2], %x: f32[2]) {
  %wide = Cast(%h) {DstT = f32}
  %half = Cast(%wide) {DstT = f16}
  %long = Cast(%i) {DstT = i64}
  %real = Cast(%long) {DstT = f32}
  %same = Cast(%i) {DstT = i32}
  %rounded = Cast(%i) {DstT = f32}
  // skipped: may lose something
  %whole = Cast(%rounded) {DstT = i32}
  %signed = Cast(%b) {DstT = i8}
  // skipped: may lose something
  %wrapped = Cast(%signed) {DstT = i32}
  %double = Cast(%x) {DstT = f64}
  // skipped: subnormal
  %single = Cast(%double) {DstT = f32}
  %copy = Snapshot(%x)
  %stopped = StopGradient(%copy)
  %twice = StopGradient(%stopped)
  %index = StopGradient(%i)
  fetch %half, %real, %same, %whole, %wrapped, %single, %twice, %index
}
