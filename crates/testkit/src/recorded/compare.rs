use regraft_tensor::{DType, Tensor};

/// How nearly floats must match. Other types match exactly, and any NaN stands for any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Bit for bit, down to the sign of zero.
    Exact,
    /// Within a few roundings of each element's own size.
    Close,
    /// Within a few roundings of each element's size, or of 1 if that is more.
    Summed,
    /// Within a few roundings of the largest finite element.
    Scaled,
}

impl Tolerance {
    /// Says where `found` departs from `expected`, if it does.
    pub fn compare(self, found: &Tensor, expected: &Tensor) -> Result<(), String> {
        self.compare_within(1.0, found, expected)
    }

    /// The same for results that other kernels computed, perhaps in more steps: floats may be off by four times
    /// what a sum's may, and zeros have no sign.
    pub fn compare_loosely(self, found: &Tensor, expected: &Tensor) -> Result<(), String> {
        let tolerance = if self == Tolerance::Scaled { self } else { Tolerance::Summed };
        tolerance.compare_within(4.0, found, expected)
    }

    fn compare_within(self, slack: f64, found: &Tensor, expected: &Tensor) -> Result<(), String> {
        let same_type = found.dtype() == expected.dtype() && found.dims() == expected.dims();
        let (true, Some((dtype, ours)), Some((_, theirs))) = (same_type, floats(found), floats(expected))
        else {
            return if found == expected {
                Ok(())
            } else {
                Err(format!("found {found:?}, expected {expected:?}"))
            };
        };
        let largest = |all: &[f64]| all.iter().filter(|one| one.is_finite()).fold(0.0, |a, b| b.abs().max(a));
        // Each part of a complex number carries the rounding of the larger one.
        let (parts, overall) = (if expected.dtype().is_complex() { 2 } else { 1 }, largest(&theirs));
        let admits = |at: usize| {
            let own = largest(&theirs[at / parts * parts..][..parts]);
            let scale = match self {
                Tolerance::Exact | Tolerance::Close => own,
                Tolerance::Summed => own.max(1.0),
                Tolerance::Scaled => overall,
            };
            self.admits(dtype, ours[at], theirs[at], scale * slack)
        };
        match (0..ours.len()).find(|&at| !admits(at)) {
            Some(at) => Err(format!("element {} is {:?}, expected {:?}", at / parts, ours[at], theirs[at])),
            None => Ok(()),
        }
    }

    fn admits(self, dtype: DType, found: f64, expected: f64, scale: f64) -> bool {
        if self == Tolerance::Exact || !expected.is_finite() {
            return found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
        }
        // Below the least normal number, TensorFlow may flush to zero.
        let (relative, least) = match dtype {
            DType::F16 => (2e-3, 1e-7),
            DType::BF16 => (1.6e-2, f32::MIN_POSITIVE.into()),
            DType::F32 => (4e-6, f32::MIN_POSITIVE.into()),
            _ => (1e-13, f64::MIN_POSITIVE),
        };
        (found - expected).abs() <= relative * scale + least
    }
}

/// The floats that a tensor is made of, and their type. A complex element is two.
fn floats(tensor: &Tensor) -> Option<(DType, Vec<f64>)> {
    let part = match tensor.dtype() {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        dtype => return dtype.is_float().then_some((dtype, tensor.to_f64s().ok()?)),
    };
    let parts = Tensor::from_bytes(part, &[tensor.len() * 2], tensor.bytes().ok()?).ok()?;
    Some((part, parts.to_f64s().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tolerance_refuses_what_it_should() {
        let admitted = |found: f32, expected: f32| {
            [Tolerance::Exact, Tolerance::Close, Tolerance::Summed]
                .map(|tolerance| tolerance.compare(&Tensor::scalar(found), &Tensor::scalar(expected)).is_ok())
        };
        assert_eq!(admitted(-f32::NAN, f32::NAN), [true; 3]);
        assert_eq!(admitted(-0.0, 0.0), [false, true, true]);
        assert_eq!(admitted(2e-7, 1e-7), [false, false, true]);
        for (found, expected) in [(1.0001, 1.0), (f32::NAN, 1.0), (1.0, f32::NAN), (f32::MAX, f32::INFINITY)]
        {
            assert_eq!(admitted(found, expected), [false; 3]);
        }
        let beside_large = |small: f32| Tensor::vector([100.0, small]);
        assert!(Tolerance::Scaled.compare(&beside_large(1e-4), &beside_large(0.0)).is_ok());
        assert!(Tolerance::Scaled.compare(&beside_large(1e-2), &beside_large(0.0)).is_err());
        assert!(Tolerance::Summed.compare(&Tensor::scalar(1f32), &Tensor::vector([1f32])).is_err());
    }
}
