// run: legalize-ops
// target: tf-1.3
// Old kernels do not write the statistics in inference.
versions(producer = 2474)

graph(%x: f32[2, 3, 3, 2]) {
  %w = Const {value = [0.5, 2.0]} : f32[2]
  %y = FusedBatchNormV3(%x, %w, %w, %w, %w) {epsilon = 0.001, is_training = false, exponential_avg_factor = 0.1}
  %variance = Identity(%y:2)
  // skipped: callers name one of its later results
  %z = FusedBatchNormV3(%x, %w, %w, %w, %w) {is_training = false}
  fetch %y, %variance, %z:1
}
