// run: hold-target
// target: tf-1.3
// The new op is taken back. The layout, which only the CPU refuses, is none of this pass's business.
graph(%x: f32[1, 2, 3, 3], %bias: f32[2]) {
  %sum = AddV2(%x, %x)
  // kept: the target has the op
  %y = BiasAdd(%sum, %bias) {data_format = "NCHW"}
  fetch %y
}
