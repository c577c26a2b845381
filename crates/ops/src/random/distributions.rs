//! How words become numbers of a plain distribution.

use std::f64::consts::TAU;
use std::iter::repeat_with;

use regraft_tensor::{DType, Tensor};

use super::{BLOCKS_PER_ELEMENT, Philox, Source};
use crate::families::checked::{collected, one_integer};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

#[derive(Clone, Copy)]
pub(crate) enum Distribution<'a> {
    /// Floats in [0, 1).
    Uniform,
    Normal,
    /// The normal one, within two standard deviations.
    Truncated,
    /// Integers from one scalar up to another.
    Between(&'a Tensor, &'a Tensor),
    /// All the integers of a type.
    Bits,
}

impl Distribution<'_> {
    /// A tensor with the sizes that `shape` lists.
    pub(crate) fn draw(self, source: Source<'_>, dtype: DType, shape: &Tensor) -> Lowered<Tensor> {
        let dims = listed_dims(shape)?;
        let count: usize = dims.iter().product();
        let mut stream = source(count as u128 * BLOCKS_PER_ELEMENT);
        let floats = match self {
            Distribution::Uniform => collected(&dims, repeat_with(|| fraction(&mut stream, dtype))),
            Distribution::Normal => collected(&dims, normals(stream, dtype)),
            Distribution::Truncated => collected(&dims, truncated(stream, dtype)),
            Distribution::Bits => return integers(stream, dtype, &dims, |bits| bits as i64),
            Distribution::Between(least, end) => {
                let (least, end) = (one_integer(least, "minval")?, one_integer(end, "maxval")?);
                ensure!(
                    dtype == DType::I32 || dtype == DType::I64,
                    "the bounds must be i32 or i64, not {dtype}"
                );
                ensure!(
                    least < end || count == 0,
                    "`minval` must be below `maxval`, but they are {least} and {end}"
                );
                return integers(stream, dtype, &dims, |bits| {
                    least.wrapping_add_unsigned(bits % end.abs_diff(least))
                });
            }
        };
        Ok(Tensor::from_f64s(dtype, &dims, &floats?)?)
    }
}

/// The sizes that a shape operand lists, whose product does not overflow.
pub(super) fn listed_dims(shape: &Tensor) -> Lowered<Vec<usize>> {
    let refuse = || LowerError::invalid(format!("a shape must be a short vector of sizes, not {shape:?}"));
    if shape.rank() != 1 || shape.len() > u8::MAX.into() {
        return Err(refuse());
    }
    let dims: Result<Vec<_>, _> = shape.to_i64s()?.into_iter().map(usize::try_from).collect();
    dims.ok().filter(|dims| regraft_tensor::element_count(dims).is_some()).ok_or_else(refuse)
}

fn integers(mut stream: Philox, dtype: DType, dims: &[usize], of: impl Fn(u64) -> i64) -> Lowered<Tensor> {
    let bits =
        repeat_with(|| if dtype.byte_size() == Some(8) { stream.long() } else { stream.word().into() });
    Ok(Tensor::from_i64s(dtype, dims, &collected(dims, bits.map(of))?)?)
}

/// A number in [0, 1) with as many random bits as `dtype` has in its fraction.
pub(super) fn fraction(stream: &mut Philox, dtype: DType) -> f64 {
    let (bits, width) = match (u64::from(stream.word()), dtype) {
        (high, DType::F64) => (high << 32 | u64::from(stream.word()), 52),
        (word, DType::F16) => (word, 10),
        (word, DType::BF16) => (word, 7),
        (word, _) => (word, 23),
    };
    (bits % (1 << width)) as f64 / (1u64 << width) as f64
}

/// The Box-Muller transform. Types narrower than `f64` are computed in `f32`.
pub(super) fn normal_pair(stream: &mut Philox, dtype: DType) -> [f64; 2] {
    let precision = if dtype == DType::F64 { DType::F64 } else { DType::F32 };
    let (length, angle) = (fraction(stream, precision), TAU * fraction(stream, precision));
    if dtype == DType::F64 {
        let radius = (-2.0 * length.max(1e-7).ln()).sqrt();
        return [angle.sin() * radius, angle.cos() * radius];
    }
    let (radius, angle) = ((-2.0 * (length as f32).max(1e-7).ln()).sqrt(), angle as f32);
    [angle.sin() * radius, angle.cos() * radius].map(f64::from)
}

fn normals(mut stream: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    repeat_with(move || normal_pair(&mut stream, dtype)).flatten()
}

/// Rejection takes any number of words, so each group of elements starts at a place of its own.
fn truncated(stream: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    let group = if dtype == DType::F64 { 2 } else { 4 };
    (0..).step_by(group).flat_map(move |first: u128| {
        let candidates = normals(stream.skipping(first * BLOCKS_PER_ELEMENT / 4), dtype);
        candidates.filter(|value| value.abs() < 2.0).take(group)
    })
}
