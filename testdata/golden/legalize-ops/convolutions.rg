// run: legalize-ops
// target: tf-1.3
graph(%x: f32[?, 7, 6, 4], %w: f32[3, 2, 4, 2], %half: f32[1, 1, 2, 4], %planes: f32[1, 4, 5, 6]) {
  %plain = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "SAME", dilations = [1, 1, 1, 1]}
  %dilated = Conv2D(%x, %w) {strides = [1, 2, 1, 1], padding = "SAME", dilations = [1, 2, 3, 1]}
  %padded = Conv2D(%x, %w) {strides = [1, 1, 1, 1], padding = "EXPLICIT", explicit_paddings = [0, 0, 2, 0, 1, 3, 0, 0]}
  %grouped = Conv2D(%x, %half) {strides = [1, 1, 1, 1], padding = "VALID"}
  %first = Conv2D(%planes, %w) {strides = [1, 1, 2, 1], padding = "VALID", data_format = "NCHW"}
  fetch %plain, %dilated, %padded, %grouped, %first
}
