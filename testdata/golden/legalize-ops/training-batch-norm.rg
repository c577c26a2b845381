// run: legalize-ops
// target: tf-1.15
// Old kernels refuse a mean and a variance in training, where only running averages need them.
graph(%x: f32[2, 3, 3, 2]) {
  %w = Const {value = [0.5, 2.0]} : f32[2]
  %y = FusedBatchNormV3(%x, %w, %w, %w, %w) {is_training = true}
  // skipped: callers name one of its later results
  %z = FusedBatchNormV3(%x, %w, %w, %w, %w) {is_training = true, exponential_avg_factor = 0.1}
  fetch %y, %z:1
}
