// run: fuse-convolutions
graph(%x: f32[1, 3, 3, 1]) {
  %size = Const {value = [5, 4]}
  %margins = Const {value = [[0, 0], [1, 1], [2, 0], [0, 0]]}
  %w = Const {value = [0.5, -1.0, 2.0, 0.25]} : f32[2, 1, 1, 2]
  %larger = ResizeBilinear(%x, %size) {align_corners = true}
  %framed = MirrorPad(%larger, %margins) {mode = "SYMMETRIC"}
  %both = Conv2D(%framed, %w) {strides = [1, 1, 1, 1], padding = "VALID"}
  %mirrored = MirrorPad(%x, %margins) {mode = "REFLECT"}
  %padded = Conv2D(%mirrored, %w) {strides = [1, 2, 2, 1], padding = "SAME"}
  %plain = ResizeBilinear(%x, %size)
  %resized = Conv2D(%plain, %w) {strides = [1, 1, 1, 1], padding = "SAME"}

  %centered = ResizeBilinear(%x, %size) {half_pixel_centers = true}
  // skipped: half-pixel
  %modern = Conv2D(%centered, %w) {strides = [1, 1, 1, 1], padding = "SAME"}
  %again = MirrorPad(%x, %margins) {mode = "SYMMETRIC"}
  // skipped: dilations
  %dilated = Conv2D(%again, %w) {strides = [1, 1, 1, 1], padding = "SAME", dilations = [1, 2, 2, 1]}
  fetch %both, %padded, %resized, %modern, %dilated
}
