// run: legalize-ops
// target: tf-1.3
graph(%x: f32[2, 3, 3, 2]) {
  %w = Const {value = [0.5, 2.0]} : f32[2]
  %y = FusedBatchNormV3(%x, %w, %w, %w, %w) {epsilon = 0.001, is_training = false, exponential_avg_factor = 0.1}
  // skipped: a result that differs between releases is in use
  %z = FusedBatchNormV3(%x, %w, %w, %w, %w) {is_training = false}
  fetch %y, %z:1
}
