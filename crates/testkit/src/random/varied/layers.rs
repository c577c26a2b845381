//! Steps that make the layers of a network.

use regraft_tensor::{DType, Tensor};

use super::draw::integers;
use super::writer::{Val, Writer};

impl Writer {
    pub(super) fn dense(&mut self, x: &Val) -> Option<Val> {
        let fits = x.rank() > 1 && matches!(x.dtype(), DType::F32 | DType::F64 | DType::I32);
        let mut x = if fits {
            x.clone()
        } else {
            self.fresh(DType::F32, &[self.pick(&[1, 2, 3]), self.pick(&[1, 2, 3])])
        };
        let (rank, mut swap): (_, Vec<_>) = (x.rank(), (0..x.rank()).collect());
        swap.swap(rank - 2, rank - 1);
        if self.chance(30) {
            x = self.permute(&x, &swap)?;
        }
        let (flips_a, flips_b) = (self.chance(25), self.chance(25));
        let inner = x.dims()[rank - 1 - usize::from(flips_a)];
        let mut dims = [inner, self.pick(&[1, 2, inner])];
        dims.rotate_left(usize::from(flips_b));
        let y = match self.below(8) {
            0 => self.like(x.dtype(), &dims),
            1 => {
                let y = self.like(x.dtype(), &[dims[1], dims[0]]);
                self.permute(&y, &[1, 0])?
            }
            2 => self.constant(self.neutral(x.dtype(), &dims)),
            3 => {
                let mut places = 0..;
                let unit = || f64::from(places.next().is_some_and(|at| at / dims[1] == at % dims[1]));
                self.constant(self.filled(x.dtype(), &dims, unit))
            }
            _ => self.constant(self.weights(x.dtype(), &dims)),
        };
        let product = match rank {
            2 => {
                self.op("MatMul", &[&x, &y], &format!("transpose_a = {flips_a}, transpose_b = {flips_b}"))?
            }
            _ => self.op("BatchMatMulV2", &[&x, &y], &format!("adj_x = {flips_a}, adj_y = {flips_b}"))?,
        };
        self.scale_and_shift(product)
    }

    /// A bias and a batch norm, fused or spelt out, by channel or nearly so.
    fn scale_and_shift(&mut self, mut y: Val) -> Option<Val> {
        let (dtype, channels) = (y.dtype(), [*y.dims().last()?]);
        for _ in 0..self.below(4) {
            let weights = || self.weights(dtype, &channels);
            y = match self.word("BiasAdd Mul Mul AddV2 Sub Relu FusedBatchNorm FusedBatchNormV3") {
                op @ "BiasAdd" => self.op(op, &[&y, &weights()], "")?,
                op @ "Relu" => self.op(op, &[&y], "")?,
                op if op.starts_with("Fused") => {
                    let variances: Vec<f32> =
                        (0..channels[0]).map(|_| self.pick(&[0.25, 1.0, 2.0])).collect();
                    if dtype != DType::F32 || y.rank() != 4 || y.is_empty() {
                        continue;
                    }
                    let (scale, offset, mean) = (weights(), weights(), weights());
                    let attrs = "is_training = false, epsilon = 0.01";
                    self.op(op, &[&y, &scale, &offset, &mean, &Tensor::vector(variances)], attrs)?
                }
                op => {
                    let dims = if self.chance(70) { channels.into() } else { self.broadcasting(y.dims()) };
                    let factor = self.weights(dtype, &dims);
                    if self.chance(75) {
                        self.op(op, &[&y, &factor], "")?
                    } else {
                        self.op(op, &[&factor, &y], "")?
                    }
                }
            };
        }
        Some(y)
    }

    fn image(&mut self, x: &Val) -> Val {
        if x.dtype() == DType::F32 && x.rank() == 4 && !x.is_empty() && x.dims()[3] <= 4 {
            return x.clone();
        }
        self.fresh(
            DType::F32,
            &[self.pick(&[1, 1, 2]), 3 + self.below(4), 3 + self.below(3), 1 + self.below(2)],
        )
    }

    /// A convolution or a pool, often after a pad that is what `SAME` would add, or nearly.
    pub(super) fn window(&mut self, x: &Val) -> Option<Val> {
        let mut x = self.image(x);
        let (window, stride) = ([1 + self.below(3), 1 + self.below(3)], self.pick(&[1, 1, 2]));
        let is_padded = self.chance(60);
        if is_padded {
            let mut amounts = [0; 8];
            for axis in [1, 2] {
                let size = x.dims()[axis];
                let total =
                    ((size.div_ceil(stride) - 1) * stride + window[axis - 1]).saturating_sub(size) as i64;
                amounts[2 * axis..][..2].copy_from_slice(&[total / 2, total - total / 2]);
            }
            match self.below(6) {
                0 => amounts[self.below(8)] += 1,
                1 => amounts[2..6].reverse(),
                2 => amounts[2..6].fill(1),
                _ => {}
            }
            x = self.pad_by(&x, &amounts)?;
        }
        let padding = if self.chance(if is_padded { 15 } else { 60 }) { "SAME" } else { "VALID" };
        let attrs = format!("strides = [1, {stride}, {stride}, 1], padding = {padding:?}");
        if self.chance(30) {
            let attrs = format!("ksize = [1, {}, {}, 1], {attrs}", window[0], window[1]);
            return self.op(self.word("MaxPool AvgPool"), &[&x], &attrs).filter(|y| !y.is_empty());
        }
        let y = self.convolve(&x, window, &attrs)?;
        self.scale_and_shift(y)
    }

    fn convolve(&mut self, x: &Val, [height, width]: [usize; 2], attrs: &str) -> Option<Val> {
        let filter = self.weights(DType::F32, &[height, width, x.dims()[3], 1 + self.below(2)]);
        self.op(self.word("Conv2D Conv2D DepthwiseConv2dNative"), &[x, &filter], attrs)
            .filter(|y| !y.is_empty())
    }

    /// A dilated convolution as TensorFlow 1 writes it, or nearly.
    pub(super) fn dilated(&mut self, x: &Val) -> Option<Val> {
        let x = self.image(x);
        let (window, rates) = ([2 + self.below(2), 1 + self.below(3)], [2, self.pick(&[1, 2, 2, 3])]);
        let (is_same, mut pads, mut crops) = (self.chance(60), [0; 4], [0; 4]);
        for axis in 0..2 {
            let total = if is_same { (window[axis] - 1) * rates[axis] } else { 0 };
            let size = x.dims()[axis + 1] + total;
            crops[2 * axis + 1] = size.next_multiple_of(rates[axis]) - size;
            pads[2 * axis..][..2].copy_from_slice(&[total / 2, total - total / 2 + crops[2 * axis + 1]]);
        }
        match self.below(10) {
            0 => crops[self.below(4)] += 1,
            1 => crops = [0; 4],
            2 => pads.swap(0, 1),
            _ => {}
        }
        let block = self.constant(integers(DType::I32, &[2], &rates));
        let [pads, crops] = [pads, crops].map(|amounts| integers(DType::I32, &[2, 2], &amounts));
        let mut y = self.op("SpaceToBatchND", &[&x, &block, &pads], "")?;
        if self.chance(90) {
            let padding = if self.chance(90) { "VALID" } else { "SAME" };
            y = self.convolve(&y, window, &format!("strides = [1, 1, 1, 1], padding = {padding:?}"))?;
        }
        let y = self.op("BatchToSpaceND", &[&y, &block, &crops], "")?;
        self.scale_and_shift(y)
    }

    pub(super) fn blocks(&mut self, x: &Val) -> Option<Val> {
        let x = self.like(if x.dtype() == DType::U8 { DType::U8 } else { DType::F32 }, &[1, 2, 4, 4]);
        let ops = self.word("SpaceToDepth,DepthToSpace DepthToSpace,SpaceToDepth SpaceToDepth DepthToSpace");
        ops.split(',').try_fold(x, |y, op| self.op(op, &[&y], "block_size = 2"))
    }
}
