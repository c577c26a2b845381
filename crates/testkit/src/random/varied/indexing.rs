//! Steps that slice, gather and scatter.

use regraft_tensor::{DType, Tensor};

use super::algebra::is_number;
use super::draw::integers;
use super::writer::{Val, Writer};

impl Writer {
    pub(super) fn slice(&mut self, x: &Val) -> Option<Val> {
        let share = self.pick(&[0, 30, 60]);
        let range = |&size: &usize| {
            let (size, is_cut) = (size as i64, self.chance(share));
            let from = if is_cut { self.between(0, (size - 1).max(0)) } else { 0 };
            let length = if is_cut { self.between((size - from).min(1), size - from) } else { size };
            (from, if self.chance(40) { -1 } else { length })
        };
        let (from, lengths): (Vec<_>, Vec<_>) = x.dims().iter().map(range).unzip();
        self.op("Slice", &[x, &self.indices(&from), &self.indices(&lengths)], "")
    }

    pub(super) fn strided_slice(&mut self, x: &Val) -> Option<Val> {
        let (share, count) = (self.pick(&[0, 30, 70]), 1 + self.below(x.rank() + 1));
        let ellipsis = self.below(4 * count);
        let (mut bounds, mut masks) = ([const { Vec::new() }; 3], [0; 5]);
        let mut sizes = x.dims().iter().map(|&size| size as i64);
        for at in 0..count {
            let [begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask] = &mut masks;
            let (bit, mut range) = (1 << at, [0, 0, 1]);
            if at == ellipsis {
                *ellipsis_mask |= bit;
                for _ in count - at - 1..sizes.len() {
                    sizes.next();
                }
            } else if let Some(size) = self.chance(90).then(|| sizes.next()).flatten() {
                range[1] = self.pick(&[size, size, size + 1, i32::MAX.into()]);
                if self.chance(share) {
                    let stride = self.pick(&[1, 1, 1, 2, -1, -1, -2]);
                    let (low, high) = (self.between(-size - 1, size / 2), self.between(size / 2, size + 1));
                    range = if stride > 0 { [low, high, stride] } else { [high, low, stride] };
                }
                if size > 0 && self.chance(if size == 1 { 40 } else { share / 2 }) {
                    let index = self.between(-size, size - 1);
                    range = [index, index + 1, 1];
                    *shrink_axis_mask |= bit;
                } else {
                    *begin_mask |= if self.chance(40) { bit } else { 0 };
                    *end_mask |= if self.chance(40) { bit } else { 0 };
                }
            } else {
                *new_axis_mask |= bit;
            }
            bounds.iter_mut().zip(range).for_each(|(list, bound)| list.push(bound));
        }
        let masks = ["begin", "end", "ellipsis", "new_axis", "shrink_axis"].into_iter().zip(masks);
        let attrs: Vec<_> = masks
            .filter(|&(_, mask)| mask != 0)
            .map(|(name, mask)| format!("{name}_mask = {mask}"))
            .collect();
        let [begin, end, strides] = bounds.map(|list| self.indices(&list));
        self.op("StridedSlice", &[x, &begin, &end, &strides], &attrs.join(", "))
    }

    /// Indices below `size`, fed as often as not.
    fn positions(&mut self, size: usize, dims: &[usize]) -> Val {
        let tensor = self.filled(self.index_type, dims, || self.below(size) as f64);
        if self.chance(40) { self.input(tensor) } else { self.constant(tensor) }
    }

    pub(super) fn gather(&mut self, x: &Val) -> Option<Val> {
        let axis = self.below(x.rank());
        let size = *x.dims().get(axis)?;
        let indices = match self.below(10) {
            0 | 1 => self.constant(self.indices(&(0..size).collect::<Vec<_>>())),
            2 => self.constant(self.indices(&self.permutation(size))),
            3 => {
                let rows = self.positions(x.dims()[0], &[2, 1]);
                return self.op("GatherNd", &[x, &rows], "");
            }
            4 if matches!(x.dtype(), DType::I32 | DType::I64 | DType::U8) => {
                let (on, off) = (self.neutral(DType::F32, &[]), self.neutral(DType::F32, &[]));
                let attrs = format!("axis = {}", self.between(-1, x.rank() as i64));
                return self.op("OneHot", &[x, &Tensor::scalar(3), &on, &off], &attrs);
            }
            _ => self.positions(size, self.pick::<&[usize]>(&[&[], &[1], &[3], &[2, 2]])),
        };
        self.op("GatherV2", &[x, &indices, &Tensor::scalar(self.either_end(axis, x.rank()) as i32)], "")
    }

    pub(super) fn scatter(&mut self, x: &Val) -> Option<Val> {
        let rows = *x.dims().first().filter(|&&rows| is_number(x) && !x.is_empty() && rows <= 4)?;
        let mut dims = x.dims().to_vec();
        dims[0] = 4;
        match self.word("ScatterNd UnsortedSegmentSum TensorScatterAdd TensorScatterUpdate") {
            op @ "ScatterNd" => {
                let indices = self.positions(4, &[rows, 1]);
                self.op(op, &[&indices, x, &self.indices(&dims)], "")
            }
            op @ "UnsortedSegmentSum" => {
                let ids = self.positions(4, &[rows]);
                self.op(op, &[x, &ids, &Tensor::scalar(4)], "")
            }
            op => {
                // Which of two updates to one place wins is unspecified.
                let indices = integers(self.index_type, &[rows, 1], &self.permutation(4)[..rows]);
                let base = self.like(x.dtype(), &dims);
                self.op(op, &[&base, &indices, x], "")
            }
        }
    }
}
