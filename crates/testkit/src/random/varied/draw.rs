//! Draws types, sizes and tensors, and spells them.

use regraft_tensor::{Bytes, DType, Tensor};

use super::writer::Writer;

/// The operands that an optimizer hopes to drop, and their neighbours.
const NEUTRAL: [f64; 14] =
    [0.0, 0.0, 0.0, -0.0, -0.0, 1.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0, f64::INFINITY, f64::NEG_INFINITY];

impl Writer {
    pub(super) fn below(&self, bound: usize) -> usize {
        self.rng.borrow_mut().u32(..bound.max(1) as u32) as usize
    }

    /// Both ends are included.
    pub(super) fn between(&self, least: i64, most: i64) -> i64 {
        self.rng.borrow_mut().i64(least..=most)
    }

    pub(super) fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub(super) fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// One of some words with spaces between them.
    pub(super) fn word(&self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    pub(super) fn any_dtype(&self) -> DType {
        use DType::*;
        self.pick(&[
            F32, F32, F32, F32, F32, F32, F32, F32, F32, F64, F64, F16, I32, I32, I32, I64, I64, U8, Bool,
            String,
        ])
    }

    pub(super) fn any_dims(&self) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]);
        let size =
            |_| if self.chance(2) { 0 } else { self.pick(&[1, 2, 2, 3, 1, 3, 4, 9][..9 - rank.max(1)]) };
        (0..rank).map(size).collect()
    }

    pub(super) fn permutation(&self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<_> = (0..rank).collect();
        (1..rank).for_each(|at| axes.swap(at, self.below(at + 1)));
        axes
    }

    /// An axis, as counted from either end.
    pub(super) fn either_end(&self, axis: usize, rank: usize) -> i64 {
        axis as i64 - if self.chance(30) { rank as i64 } else { 0 }
    }

    /// Sizes that broadcast with these, and mostly to these.
    pub(super) fn broadcasting(&self, dims: &[usize]) -> Vec<usize> {
        match self.below(10) {
            0..3 => Vec::new(),
            3..5 => dims.into(),
            5..8 => dims[self.below(dims.len())..].iter().map(|&size| self.pick(&[size, size, 1])).collect(),
            8 => dims.iter().map(|&size| if size == 1 { 3 } else { 1 }).collect(),
            _ => [self.pick(&[1, 1, 2])].into_iter().chain(dims.iter().map(|_| 1)).collect(),
        }
    }

    /// A shape that admits these sizes.
    pub(super) fn declared(&self, dims: &[usize]) -> String {
        let is_open: &dyn Fn(usize) -> bool = match self.below(10) {
            0 => return "[*]".into(),
            1..4 => &|axis| axis == 0,
            4 => &|_| self.chance(60),
            _ => &|_| false,
        };
        let size = |(axis, size): (usize, &usize)| if is_open(axis) { "?".into() } else { size.to_string() };
        format!("[{}]", dims.iter().enumerate().map(size).collect::<Vec<_>>().join(", "))
    }

    /// Mostly tame, or else with the values at which identities break.
    pub(super) fn tensor(&self, dtype: DType, dims: &[usize]) -> Tensor {
        let wild = self.pick(&[0, 0, 0, 20, 50]);
        if let Some((least, most)) = dtype.integer_range() {
            let edges = [least as i64, most as i64, most as i64 / 2 + 1, (1 << 24) + 1, 300, -129, 1 << 40];
            let draw =
                |_| if self.chance(wild) { self.pick(&edges) } else { self.between(least.max(-4) as i64, 6) };
            return integers(dtype, dims, &(0..dims.iter().product()).map(draw).collect::<Vec<i64>>());
        }
        let largest = match dtype {
            DType::F16 => 65504.0,
            DType::F32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        let edges =
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, -0.0, 0.0, largest, -largest, 0.1, 1e-3, 3e4];
        self.filled(dtype, dims, || if self.chance(wild) { self.pick(&edges) } else { self.dyadic() })
    }

    /// Their products and sums are exact.
    pub(super) fn weights(&self, dtype: DType, dims: &[usize]) -> Tensor {
        self.filled(dtype, dims, || self.dyadic())
    }

    /// All zeros, all ones or the like, but perhaps for a few elements.
    pub(super) fn neutral(&self, dtype: DType, dims: &[usize]) -> Tensor {
        let (usual, odd) = (self.pick(&NEUTRAL), self.pick(&[0, 0, 0, 0, 30]));
        self.filled(dtype, dims, || if self.chance(odd) { self.pick(&NEUTRAL) } else { usual })
    }

    fn dyadic(&self) -> f64 {
        self.between(-6, 6) as f64 / 2.0
    }

    pub(super) fn filled(&self, dtype: DType, dims: &[usize], draw: impl FnMut() -> f64) -> Tensor {
        let numbers = std::iter::repeat_with(draw).take(dims.iter().product());
        match dtype {
            DType::Bool => Tensor::new(dims, numbers.map(|number| number > 0.0).collect()),
            DType::String => {
                let word = |number: f64| Bytes::from(["", "a", "bc"][number.abs() as usize % 3]);
                Tensor::from_strings(dims, numbers.map(word).collect())
                    .expect("the count is that of the sizes")
            }
            _ if dtype.is_integer() => {
                integers(dtype, dims, &numbers.map(|one| one as i64).collect::<Vec<_>>())
            }
            _ => {
                let floats: Vec<_> =
                    numbers.map(|one| if self.mode.is_mirrored { -one } else { one }).collect();
                Tensor::from_f64s(dtype, dims, &floats).expect("the type is a float")
            }
        }
    }

    /// A vector of the step's index type.
    pub(super) fn indices<T: Copy + TryInto<i64>>(&self, values: &[T]) -> Tensor {
        integers(self.index_type, &[values.len()], values)
    }

    pub(super) fn index(&self, value: i64) -> Tensor {
        integers(self.index_type, &[], &[value])
    }
}

pub(super) fn integers<T: Copy + TryInto<i64>>(dtype: DType, dims: &[usize], values: &[T]) -> Tensor {
    let values: Vec<_> = values.iter().filter_map(|&value| value.try_into().ok()).collect();
    Tensor::from_i64s(dtype, dims, &values).expect("the count is that of the sizes")
}

pub(super) fn spell(tensor: &Tensor) -> String {
    format!("{}{:?}", tensor.dtype(), tensor.dims())
}

pub(super) fn literal(tensor: &Tensor) -> String {
    fn each<T>(values: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> Vec<String> {
        values.into_iter().map(show).collect()
    }
    let elements = match tensor.dtype() {
        DType::String => {
            tensor.strings().map(|all| each(&*all, |one| format!("{:?}", String::from_utf8_lossy(one))))
        }
        DType::Bool => tensor.to_f64s().map(|all| each(all, |one| (one > 0.0).to_string())),
        DType::F64 => tensor.to_f64s().map(|all| each(all, |one| format!("{one:?}").to_lowercase())),
        DType::F16 | DType::BF16 | DType::F32 => {
            tensor.to_f64s().map(|all| each(all, |one| format!("{:?}", one as f32).to_lowercase()))
        }
        _ => tensor.to_i64s().map(|all| each(all, |one| one.to_string())),
    };
    match &elements.expect("no other type is drawn")[..] {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => first.clone(),
        all => format!("[{}]", all.join(", ")),
    }
}
