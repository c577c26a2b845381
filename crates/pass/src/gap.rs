//! How far two tensors are apart.

use std::fmt;

use regraft_ir::Type;
use regraft_tensor::{DType, Tensor};

/// How two tensors differ.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(tag = "in", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gap {
    /// In element type or shape.
    Type {
        /// The first tensor's.
        before: String,
        /// The second tensor's.
        after: String,
    },
    /// In their elements. The two parts of a complex number count as two, along a last axis.
    Values {
        /// How many elements differ.
        differing: usize,
        /// How many there are.
        total: usize,
        /// The index of the element that differs most.
        at: Vec<usize>,
        /// That element of the first tensor.
        before: String,
        /// That element of the second.
        after: String,
        /// The distance between those two, if both are finite numbers.
        distance: Option<f64>,
        /// The largest finite magnitude in the first tensor.
        scale: f64,
    },
}

impl Gap {
    /// `None` if the tensors agree. Floats may be apart by `tolerance` times the first tensor's largest finite
    /// magnitude. With a tolerance of 0 they must have the same bits, but any NaN equals any other.
    pub fn between(before: &Tensor, after: &Tensor, tolerance: f64) -> Option<Gap> {
        if before == after {
            return None;
        }
        let by_type = || {
            let [before, after] = [before, after].map(|tensor| Type::of_tensor(tensor).to_string());
            Some(Gap::Type { before, after })
        };
        if (before.dtype(), before.dims()) != (after.dtype(), after.dims()) {
            return by_type();
        }
        // Two splats are never written out.
        let (repeats, [ours, theirs]) = match (before.single(), after.single()) {
            (Some(ours), Some(theirs)) => (before.len(), [ours, theirs]),
            _ => (1, [before.clone(), after.clone()]),
        };
        let (Some(ours), Some(theirs)) = (Elements::of(&ours), Elements::of(&theirs)) else {
            return by_type();
        };

        let scale = (0..ours.len()).map(|at| ours.number(at).abs()).filter(|size| size.is_finite());
        let scale = scale.fold(0.0, f64::max);
        let distance = |at: usize| match (&ours, &theirs) {
            (Elements::Integers(a), Elements::Integers(b)) => a[at].abs_diff(b[at]) as f64,
            _ => (ours.number(at) - theirs.number(at)).abs(),
        };
        let agrees = |at: usize| match (&ours, &theirs) {
            (Elements::Floats(a, _), Elements::Floats(b, _)) => {
                a[at].to_bits() == b[at].to_bits()
                    || a[at].is_nan() && b[at].is_nan()
                    || tolerance > 0.0 && distance(at) <= tolerance * scale
            }
            (Elements::Integers(a), Elements::Integers(b)) => a[at] == b[at],
            _ => ours.text(at) == theirs.text(at),
        };
        let differing = || (0..ours.len()).filter(|&at| !agrees(at));
        // `total_cmp` ranks NaN above all else, and the reversal picks the first of equals.
        let worst = differing().rev().max_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
        let parts = before.dtype().is_complex().then_some(2);
        Some(Gap::Values {
            differing: differing().count().saturating_mul(repeats),
            total: ours.len().saturating_mul(repeats),
            at: unravel(worst, before.dims().iter().copied().chain(parts)),
            before: ours.text(worst),
            after: theirs.text(worst),
            distance: Some(distance(worst)).filter(|distance| distance.is_finite()),
            scale,
        })
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gap::Type { before, after } => write!(f, "{before} became {after}"),
            Gap::Values { total: 1, before, after, .. } => write!(f, "{before} became {after}"),
            Gap::Values { differing, total, at, before, after, distance, scale } => {
                write!(f, "{differing} of {total} elements differ")?;
                if let Some(distance) = distance {
                    write!(f, ", by up to {distance:.2e} where the largest is {scale:.2e}")?;
                }
                write!(f, "; at {at:?}, {before} became {after}")
            }
        }
    }
}

/// Whether a tensor has no element but NaN, so that its agreeing with another shows nothing.
pub fn is_blank(tensor: &Tensor) -> bool {
    let stored = tensor.single().unwrap_or_else(|| tensor.clone());
    tensor.is_empty() || stored.to_f64s().is_ok_and(|values| values.iter().all(|value| value.is_nan()))
}

enum Elements {
    Floats(Vec<f64>, DType),
    Integers(Vec<i128>),
    Words(Vec<String>),
}

impl Elements {
    fn of(tensor: &Tensor) -> Option<Elements> {
        let parts = |dtype| Tensor::from_bytes(dtype, &[tensor.len(), 2], tensor.bytes().ok()?).ok();
        Some(match tensor.dtype() {
            DType::C64 => return Elements::of(&parts(DType::F32)?),
            DType::C128 => return Elements::of(&parts(DType::F64)?),
            DType::Bool => {
                Elements::Words(tensor.values::<bool>().ok()?.iter().map(bool::to_string).collect())
            }
            DType::String => {
                let strings = tensor.strings().ok()?;
                Elements::Words(strings.iter().map(|text| format!("\"{}\"", text.escape_ascii())).collect())
            }
            DType::U64 => {
                Elements::Integers(tensor.values::<u64>().ok()?.iter().map(|&n| n.into()).collect())
            }
            dtype if dtype.is_float() => Elements::Floats(tensor.to_f64s().ok()?, dtype),
            dtype => {
                let integers = tensor.reinterpret(dtype.storage()).ok()?.to_i64s().ok()?;
                Elements::Integers(integers.into_iter().map(i128::from).collect())
            }
        })
    }

    fn len(&self) -> usize {
        match self {
            Elements::Floats(values, _) => values.len(),
            Elements::Integers(values) => values.len(),
            Elements::Words(values) => values.len(),
        }
    }

    fn number(&self, at: usize) -> f64 {
        match self {
            Elements::Floats(values, _) => values[at],
            Elements::Integers(values) => values[at] as f64,
            Elements::Words(_) => f64::NAN,
        }
    }

    fn text(&self, at: usize) -> String {
        match self {
            Elements::Floats(values, DType::F64) => format!("{:?}", values[at]),
            Elements::Floats(values, _) => format!("{:?}", values[at] as f32),
            Elements::Integers(values) => values[at].to_string(),
            Elements::Words(values) => values[at].clone(),
        }
    }
}

fn unravel(mut flat: usize, dims: impl DoubleEndedIterator<Item = usize>) -> Vec<usize> {
    let mut index = Vec::new();
    for size in dims.rev() {
        index.insert(0, flat % size);
        flat /= size;
    }
    index
}

#[cfg(test)]
mod tests {
    use regraft_tensor::Complex32;

    use super::*;

    fn gap(before: &Tensor, after: &Tensor, tolerance: f64) -> String {
        Gap::between(before, after, tolerance).map(|gap| gap.to_string()).unwrap_or_default()
    }

    #[test]
    fn exact_means_the_same_bits_but_for_the_payload_of_a_nan() {
        let [nan, zero] = [f32::NAN, 0.0].map(|x| [Tensor::scalar(x), Tensor::scalar(-x)]);
        assert_eq!(gap(&nan[0], &nan[1], 0.0), "");
        assert_eq!(gap(&zero[0], &zero[1], 0.0), "0.0 became -0.0");
        assert_eq!(gap(&zero[0], &zero[1], 1e-4), "");
        assert_eq!(gap(&zero[0], &nan[0], 1.0), "0.0 became NaN");
    }

    #[test]
    fn the_tolerance_is_a_share_of_the_largest_finite_float() {
        let floats = |x: f32| Tensor::new(&[2, 2], vec![f32::INFINITY, 100.0, x, 0.0]);
        assert_eq!(gap(&floats(0.0), &floats(0.5), 1e-2), "");
        assert_eq!(
            gap(&floats(0.0), &floats(2.0), 1e-2),
            "1 of 4 elements differ, by up to 2.00e0 where the largest is 1.00e2; at [1, 0], 0.0 became 2.0"
        );
        assert_ne!(gap(&Tensor::scalar(u64::MAX), &Tensor::scalar(u64::MAX - 1), 1.0), "");
        let complex = |im| Tensor::scalar(Complex32::new(1.0, im));
        assert!(gap(&complex(2.0), &complex(3.0), 0.0).ends_with("at [1], 2.0 became 3.0"));
    }

    #[test]
    fn a_huge_splat_is_not_written_out() {
        let splat = |x: f32| Tensor::scalar(x).splat(&[1 << 40]).unwrap();
        assert!(gap(&splat(1.0), &splat(2.0), 0.0).starts_with("1099511627776 of 1099511627776 elements"));
    }
}
