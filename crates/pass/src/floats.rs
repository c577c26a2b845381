//! Arithmetic on floating-point constants that knows when it rounds.

use regraft_ir::Accuracy;
use regraft_tensor::{DType, Tensor};

/// A constant that was computed ahead of time.
#[derive(Clone, Debug)]
pub struct Computed {
    /// Of the operand's type and shape.
    pub tensor: Tensor,
    /// Whether no element was rounded.
    pub exact: bool,
}

impl Computed {
    /// What a rewrite that uses it should [`declare`](regraft_ir::Patch::declare).
    pub fn accuracy(&self) -> Accuracy {
        if self.exact { Accuracy::Exact } else { Accuracy::Rounding }
    }
}

/// Methods for what [`Patch::float_constant`](crate::Patch::float_constant) gives.
pub trait FloatTensor {
    /// One over each element. `None` if an element or its reciprocal is zero, subnormal or not finite.
    fn reciprocal(&self) -> Option<Computed>;
}

impl FloatTensor for Tensor {
    fn reciprocal(&self) -> Option<Computed> {
        let least_normal = match self.dtype() {
            DType::F16 => 2f64.powi(-14),
            DType::BF16 | DType::F32 => f32::MIN_POSITIVE.into(),
            DType::F64 => f64::MIN_POSITIVE,
            _ => return None,
        };
        let single = self.single();
        let stored = single.as_ref().unwrap_or(self);
        let elements = stored.to_f64s().ok()?;
        let inverses: Vec<_> = elements.iter().map(|element| element.recip()).collect();
        let tensor = Tensor::from_f64s(self.dtype(), stored.dims(), &inverses).ok()?;
        let is_normal = |number: &f64| number.is_finite() && number.abs() >= least_normal;
        elements.iter().chain(&tensor.to_f64s().ok()?).all(is_normal).then_some(())?;
        let is_power_of_two = |number: &f64| number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
        let tensor = if single.is_some() { tensor.splat(self.dims()).ok()? } else { tensor };
        Some(Computed { tensor, exact: elements.iter().all(is_power_of_two) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_powers_of_two_have_exact_reciprocals() {
        let inverse = Tensor::vector([4f32, -0.5]).reciprocal().unwrap();
        assert_eq!((inverse.tensor, inverse.exact), (Tensor::vector([0.25f32, -2.0]), true));
        assert_eq!(Tensor::scalar(3f64).reciprocal().unwrap().accuracy(), Accuracy::Rounding);
        for unfit in [0.0, f32::MAX, f32::MIN_POSITIVE / 2.0, f32::INFINITY, f32::NAN] {
            assert!(Tensor::vector([1.0, unfit]).reciprocal().is_none());
        }
    }
}
