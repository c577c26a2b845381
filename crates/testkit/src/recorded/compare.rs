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
}

impl Tolerance {
    /// Says where `found` departs from `expected`, if it does.
    pub fn compare(self, found: &Tensor, expected: &Tensor) -> Result<(), String> {
        let dtype = expected.dtype();
        let same_type = found.dtype() == dtype && found.dims() == expected.dims();
        let (true, Ok(ours), Ok(theirs)) =
            (same_type && dtype.is_float(), found.to_f64s(), expected.to_f64s())
        else {
            return if found == expected {
                Ok(())
            } else {
                Err(format!("found {found:?}, expected {expected:?}"))
            };
        };
        match ours.iter().zip(&theirs).position(|(&a, &b)| !self.admits(dtype, a, b)) {
            Some(at) => Err(format!("element {at} is {:?}, expected {:?}", ours[at], theirs[at])),
            None => Ok(()),
        }
    }

    fn admits(self, dtype: DType, found: f64, expected: f64) -> bool {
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
        let scale = if self == Tolerance::Summed { expected.abs().max(1.0) } else { expected.abs() };
        (found - expected).abs() <= relative * scale + least
    }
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
        assert!(Tolerance::Summed.compare(&Tensor::scalar(1f32), &Tensor::vector([1f32])).is_err());
    }
}
