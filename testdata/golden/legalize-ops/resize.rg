// run: legalize-ops
// target: tf-1.3
graph(%image: f32[?, 3, 2, 2], %free: f32[1, ?, ?, 2]) {
  %size = Const {value = [2, 5]} : i32[2]
  %smooth = ResizeBilinear(%image, %size) {half_pixel_centers = true}
  %blocky = ResizeNearestNeighbor(%image, %size) {half_pixel_centers = true}
  %unfixed = ResizeBilinear(%free, %size) {half_pixel_centers = true}
  fetch %smooth, %blocky, %unfixed
}
