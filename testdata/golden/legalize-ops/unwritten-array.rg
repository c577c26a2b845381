// run: legalize-ops
// target: tf-1.3
versions(producer = 2474)

graph(%x: f32[2]) {
  %zero = Const {value = 0} : i32[]
  %two = Const {value = 2} : i32[]
  %full = TensorArrayV3(%two) {dtype = f32}
  %written = TensorArrayWriteV3(%full, %zero, %x, %full:1)
  %a = TensorArrayReadV3(%full, %zero, %written) {dtype = f32}
  %blank = TensorArrayV3(%two) {dtype = f32, element_shape = shape[2]}
  %b = TensorArrayReadV3(%blank, %zero, %blank:1) {dtype = f32}
  fetch %a, %b
}
