// run: rename-op(from=FusedBatchNormV3, to=FusedBatchNorm), remove-attribute(name=U)
// tolerance: 0
graph(%x: f32[1, 2, 2, 2]) {
  // kept: it is another op
  %p = Const {value = [0.5, 2.0]}
  %y = FusedBatchNormV3(%x, %p, %p, %p, %p) {is_training = false}
  fetch %y
}
