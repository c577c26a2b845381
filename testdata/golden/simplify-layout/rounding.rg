// run: simplify-layout(allow-rounding)
graph(%a: f32[3, 2], %b: f32[4, 3], %batch: f32[2, 3, 3], %image: f32[2, 3, 4, 2]) {
  %swap = Const {value = [1, 0]}
  %ta = Transpose(%a, %swap)
  %tb = Transpose(%b, %swap)
  %product = MatMul(%ta, %tb)

  %inner = Const {value = [0, 2, 1]}
  %keys = Transpose(%batch, %inner)
  %scores = BatchMatMul(%batch, %keys)
  %outer = Const {value = [1, 0, 2]}
  %heads = Transpose(%batch, %outer)
  // kept: the batch axis moves
  %mixed = BatchMatMul(%heads, %heads) {adj_y = true}

  %first = Const {value = [0, 3, 1, 2]}
  %planes = Transpose(%image, %first)
  %spatial = Const {value = [2, 3]}
  %pooled = Mean(%planes, %spatial)
  fetch %product, %scores, %mixed, %pooled
}
