//! Steps that rearrange elements, and arithmetic on shapes.

use regraft_tensor::{DType, Tensor};

use super::Step;
use super::draw::integers;
use super::writer::{Operand, Val, Writer};

impl Writer {
    pub(super) fn permute(&mut self, x: &Val, axes: &[usize]) -> Option<Val> {
        self.op("Transpose", &[x, &self.indices(axes)], "")
    }

    pub(super) fn transpose(&mut self, x: &Val) -> Option<Val> {
        self.permute(x, &self.permutation(x.rank()))
    }

    /// A transpose, up to three nodes that it might sink through, and mostly its inverse.
    pub(super) fn between_transposes(&mut self, x: &Val) -> Option<Val> {
        (x.rank() > 1).then_some(())?;
        let axes = self.permutation(x.rank());
        let mut y = self.permute(x, &axes)?;
        for _ in 0..self.below(4) {
            if self.chance(30) {
                let other = self.like(x.dtype(), x.dims());
                let other = self.permute(&other, &axes)?;
                self.scope.values.push(other);
            }
            let steps: [Step; _] = [
                Writer::unary,
                Writer::unary,
                Writer::binary,
                Writer::binary,
                Writer::join_latest,
                Writer::join_latest,
                Writer::add_many,
                Writer::casts,
                Writer::select,
                Writer::concat,
                Writer::pad,
                Writer::reduce,
                Writer::search,
                Writer::slice,
                Writer::strided_slice,
                Writer::take_apart,
                Writer::repeat,
                Writer::reverse,
            ];
            let step = self.pick(&steps);
            y = self.attempt(|writer| step(writer, &y)).unwrap_or(y);
        }
        if y.rank() != x.rank() || self.chance(15) {
            return self.transpose(&y);
        }
        let inverse: Vec<_> =
            (0..x.rank()).filter_map(|axis| axes.iter().position(|&one| one == axis)).collect();
        self.permute(&y, &inverse)
    }

    fn join_latest(&mut self, x: &Val) -> Option<Val> {
        let other =
            self.scope.values.iter().rfind(|one| (one.dtype(), one.dims()) == (x.dtype(), x.dims()))?.clone();
        match self.word("AddV2 Sub Mul ConcatV2") {
            "ConcatV2" => self.op("ConcatV2", &[x, &other, &self.index(self.below(x.rank()) as i64)], ""),
            op => super::algebra::is_number(x).then(|| self.op(op, &[x, &other], ""))?,
        }
    }

    /// One or two changes of shape, perhaps with arithmetic between them, which often end where they began.
    pub(super) fn reshape(&mut self, x: &Val) -> Option<Val> {
        let mut y = self.reshape_once(x)?;
        if self.chance(30) {
            y = if self.chance(50) { self.unary(&y)? } else { self.binary(&y)? };
        }
        match self.below(4) {
            0 => self.reshape_to(&y, x.dims()),
            1 => self.reshape_once(&y),
            _ => Some(y),
        }
    }

    fn reshape_once(&mut self, x: &Val) -> Option<Val> {
        let (mut dims, rank) = (x.dims().to_vec(), x.rank());
        match self.below(7) {
            0 | 1 => {
                return self.op(
                    "ExpandDims",
                    &[x, &self.index(self.either_end(self.below(rank + 1), rank + 1))],
                    "",
                );
            }
            2 | 3 if dims.contains(&1) => {
                let ones = (0..rank).filter(|&axis| dims[axis] == 1 && self.chance(70));
                let axes: Vec<_> = ones.map(|axis| self.either_end(axis, rank)).collect();
                return self.op(
                    "Squeeze",
                    &[x],
                    &if axes.is_empty() { String::new() } else { format!("squeeze_dims = {axes:?}") },
                );
            }
            2 | 4 => dims = self.permutation(rank).into_iter().map(|axis| dims[axis]).collect(),
            3 | 5 => {
                let merged = dims.split_off(self.below(rank)).into_iter().product();
                dims.push(merged);
            }
            _ => {}
        }
        self.reshape_to(x, &dims)
    }

    fn reshape_to(&mut self, x: &Val, dims: &[usize]) -> Option<Val> {
        let open = self.below(2 * dims.len());
        let size =
            |(axis, &size): (usize, &usize)| if axis == open && !x.is_empty() { -1 } else { size as i64 };
        self.op("Reshape", &[x, &self.indices(&dims.iter().enumerate().map(size).collect::<Vec<_>>())], "")
    }

    /// What Keras writes for a shape with an unknown batch, and other uses of sizes.
    pub(super) fn computed_shape(&mut self, x: &Val) -> Option<Val> {
        let (out_type, rank) = (format!("out_type = {}", self.index_type), x.rank());
        let source = if self.chance(70) { x.clone() } else { self.like(DType::F32, x.dims()) };
        let shape = match self.below(10) {
            0 => return self.op("Size", &[x], &out_type),
            1 => return self.op("Rank", &[x], ""),
            2 => self.results("ShapeN", &[x, &source], &out_type)?.pop()?,
            _ => self.op("Shape", &[&source], &out_type)?,
        };
        let mut sizes = Vec::new();
        let axes = if self.chance(50) { (0..rank).collect() } else { self.permutation(rank) };
        for axis in axes.into_iter().filter(|_| rank > 0) {
            let (from, one) = (self.indices(&[axis]), self.indices(&[1]));
            sizes.push(match self.below(5) {
                0 | 1 => self.constant(self.index(x.dims()[axis] as i64)),
                2 => self.op("GatherV2", &[&shape, &self.index(axis as i64), &Tensor::scalar(0)], "")?,
                _ => self.op(
                    "StridedSlice",
                    &[&shape, &from, &self.indices(&[axis + 1]), &one],
                    "shrink_axis_mask = 1",
                )?,
            });
        }
        match (self.below(6), &sizes[..]) {
            (0, [.., a, b]) => {
                let product = self.op("Mul", &[a, b], "")?;
                sizes.splice(rank - 2.., [product]);
            }
            (1, [first, ..]) => sizes = vec![first.clone(), self.constant(self.index(-1))],
            (2, [first, ..]) => {
                let op = self.word("AddV2 Sub FloorDiv FloorMod Maximum Minimum Equal Greater Less");
                return self.op(op, &[first, &self.index(self.between(0, 3))], "");
            }
            (3, [first, ..]) if self.chance(40) => {
                return self.op("Range", &[&self.index(0), first, &self.index(1)], "");
            }
            _ => {}
        }
        let shape = if sizes.is_empty() || self.chance(15) { shape } else { self.op_on("Pack", &sizes, "")? };
        match self.below(8) {
            0 => self.op("Prod", &[&shape, &self.indices(&[0])], ""),
            1 => {
                let attrs = format!("index_type = {}", self.index_type);
                self.op("Fill", &[&shape, &self.neutral(x.dtype(), &[])], &attrs)
            }
            _ => self.op("Reshape", &[x, &shape], ""),
        }
    }

    pub(super) fn concat(&mut self, x: &Val) -> Option<Val> {
        let is_pack = x.rank() == 0 || self.chance(30);
        let rank = x.rank() + usize::from(is_pack);
        let (axis, mut parts) = (self.below(rank), vec![x.clone()]);
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) - usize::from(is_pack && self.chance(30)) {
            let mut dims = x.dims().to_vec();
            if !is_pack && self.chance(50) {
                dims[axis] = self.below(3);
            }
            let part = if self.chance(30) {
                self.constant(self.neutral(x.dtype(), &dims))
            } else {
                self.like(x.dtype(), &dims)
            };
            parts.insert(self.below(parts.len() + 1), part);
        }
        let whole = self.join(parts, axis, is_pack)?;
        let steps: [Step; _] = [Writer::slice, Writer::strided_slice, Writer::gather, Writer::take_apart];
        if self.chance(35) { self.pick(&steps)(self, &whole) } else { Some(whole) }
    }

    fn join(&mut self, mut parts: Vec<Val>, axis: usize, is_pack: bool) -> Option<Val> {
        let axis = self.either_end(axis, parts[0].rank() + usize::from(is_pack));
        if is_pack {
            return self.op_on("Pack", &parts, &format!("axis = {axis}"));
        }
        if parts.len() == 1 {
            return parts.pop();
        }
        parts.push(self.index(axis).value(self));
        self.op_on("ConcatV2", &parts, "")
    }

    /// Splits or unpacks, and mostly joins the parts again, though not always as they were.
    pub(super) fn take_apart(&mut self, x: &Val) -> Option<Val> {
        let axis = self.below(x.rank());
        let size = x.dims().get(axis).copied().filter(|size| (1..=4).contains(size))?;
        let (is_pack, spelt) = (self.chance(40), self.either_end(axis, x.rank()));
        let mut parts = if is_pack {
            self.results("Unpack", &[x], &format!("num = {size}, axis = {spelt}"))?
        } else if self.chance(50) {
            let count = self.pick(&[1, size, size, 2 - size % 2]);
            self.results("Split", &[&Tensor::scalar(spelt as i32), x], &format!("num_split = {count}"))?
        } else {
            let first = self.below(size + 1) as i64;
            let sizes = self.indices(&[first, self.pick(&[-1, size as i64 - first])]);
            self.results("SplitV", &[x, &sizes, &Tensor::scalar(spelt as i32)], "num_split = 2")?
        };
        match self.below(8) {
            0 | 1 => return Some(self.pick(&parts)),
            2 => parts.reverse(),
            3 if parts.len() > 2 => _ = parts.pop(),
            _ => {}
        }
        self.join(parts, if self.chance(80) { axis } else { self.below(x.rank()) }, is_pack)
    }

    pub(super) fn pad(&mut self, x: &Val) -> Option<Val> {
        let share = self.pick(&[0, 30, 30, 60]);
        let amounts: Vec<_> = (0..2 * x.rank()).map(|_| i64::from(self.chance(share))).collect();
        self.pad_by(x, &amounts)
    }

    pub(super) fn pad_by(&mut self, x: &Val, amounts: &[i64]) -> Option<Val> {
        (x.dtype() != DType::String).then_some(())?;
        let amounts = integers(self.index_type, &[x.rank(), 2], amounts);
        match self.below(8) {
            0 | 1 => self.op("PadV2", &[x, &amounts, &self.neutral(x.dtype(), &[])], ""),
            2 if x.dtype() != DType::Bool => {
                self.op("MirrorPad", &[x, &amounts], &format!("mode = {:?}", self.word("REFLECT SYMMETRIC")))
            }
            _ => self.op("Pad", &[x, &amounts], ""),
        }
    }

    pub(super) fn repeat(&mut self, x: &Val) -> Option<Val> {
        let share = self.pick(&[0, 40, 40]);
        let factor = |_| if self.chance(share) { self.pick(&[2, 2, 2, 3, 3, 0]) } else { 1 };
        let factors: Vec<usize> = (0..x.rank()).map(factor).collect();
        let y = if self.chance(60) {
            self.op("Tile", &[x, &self.indices(&factors)], "")?
        } else {
            let grown =
                x.dims().iter().zip(factors).map(|(&size, factor)| if size == 1 { factor } else { size });
            let dims: Vec<_> = self.chance(30).then(|| self.pick(&[1, 2])).into_iter().chain(grown).collect();
            self.op("BroadcastTo", &[x, &self.indices(&dims)], "")?
        };
        if self.chance(40) { self.binary(&y) } else { Some(y) }
    }

    pub(super) fn reverse(&mut self, x: &Val) -> Option<Val> {
        let axes = (0..x.rank()).filter(|_| self.chance(50)).map(|axis| self.either_end(axis, x.rank()));
        let axes = self.indices(&axes.collect::<Vec<_>>());
        let y = self.op("ReverseV2", &[x, &axes], "")?;
        if self.chance(30) { self.op("ReverseV2", &[&y, &axes], "") } else { Some(y) }
    }
}
