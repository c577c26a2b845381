//! How the *codes* of a quantized type stand for the floats of a range.
//!
//! TensorFlow converts whole tensors in `f32` and single numbers in `f64`. The two can differ by a code, so each
//! op has to use the same one as its kernel.

use regraft_tensor::DType::{self, F32, F64, I32, I64};

use super::formula::Term;

/// The least and the greatest code of a type, which the op's signature has as a quantized one.
pub(super) fn codes(dtype: DType) -> (f64, f64) {
    dtype.storage().integer_range().map_or((0.0, 0.0), |(least, most)| (least as f64, most as f64))
}

/// The least code stands for about `min`, and the greatest for about `max`: both move so that zero has a code.
#[derive(Clone, Copy)]
pub(super) struct Scale<'a> {
    pub(super) dtype: DType,
    pub(super) min: Term<'a>,
    pub(super) max: Term<'a>,
}

impl<'a> Scale<'a> {
    /// The scale of a quantized tensor.
    pub(super) fn of(tensor: Term<'a>, min: Term<'a>, max: Term<'a>) -> Scale<'a> {
        Scale { dtype: tensor.dtype(), min, max }
    }

    /// The 32-bit codes from `-bound` to `bound`.
    pub(super) fn wide(bound: Term<'a>) -> Scale<'a> {
        Scale { dtype: DType::QI32, min: -bound, max: bound }
    }

    /// The 32-bit codes whose step is the product of two scales' steps.
    pub(super) fn product(self, other: Scale<'a>) -> Scale<'a> {
        let (step, (least, most)) = (self.step() * other.step(), codes(DType::QI32));
        Scale { dtype: DType::QI32, min: step * least, max: step * most }
    }

    /// This scale, in the runs where its range is neither empty nor inverted.
    pub(super) fn proper(self) -> Scale<'a> {
        let min = self.min.provided(self.min.below(self.max), "a range's maximum must be above its minimum");
        Scale { min, ..self }
    }

    /// The greater magnitude of the range's ends.
    pub(super) fn reach(self) -> Term<'a> {
        self.max.max(-self.min)
    }

    pub(super) fn steps(self) -> f64 {
        let (least, most) = codes(self.dtype);
        most - least
    }

    pub(super) fn step(self) -> Term<'a> {
        self.width() / self.steps()
    }

    /// Codes for each unit, in `f32`.
    pub(super) fn density(self) -> Term<'a> {
        (self.steps() / self.width().cast(F64)).cast(F32)
    }

    pub(super) fn width(self) -> Term<'a> {
        self.max - self.min
    }

    fn is_point(self) -> Term<'a> {
        self.min.equals(self.max)
    }

    /// The width with one more step, in `f64`.
    fn padded_width(self) -> Term<'a> {
        self.width().cast(F64) * ((self.steps() + 1.0) / self.steps())
    }

    pub(super) fn decode(self, tensor: Term<'a>) -> Term<'a> {
        let step = (self.width().cast(F64) / self.steps()).cast(F32);
        let start = self.is_point().select(self.min, (self.min / step).round() * step);
        (start - step * codes(self.dtype).0) + tensor.cast(F32) * step
    }

    pub(super) fn encode(self, x: Term<'a>) -> Term<'a> {
        let (density, (least, most)) = (self.is_point().select(0.0, self.density()), codes(self.dtype));
        let code = (x * density).round() - ((self.min * density).round() - least);
        // The greatest `i32` is not an `f32`.
        code.clamp(least, most.min((i32::MAX as f32).next_down().into())).cast(I32).cast(self.dtype)
    }

    pub(super) fn decode_finely(self, tensor: Term<'a>) -> Term<'a> {
        let step = self.padded_width() / (self.steps() + 1.0);
        let start = (self.min / step.cast(F32)).round() * step.cast(F32);
        let x = start.cast(F64) + (tensor.cast(F64) - codes(self.dtype).0) * step;
        self.is_point().select(self.min, x.cast(F32))
    }

    /// An `i64`, which is no code if `x` is outside the range.
    pub(super) fn position(self, x: Term<'a>) -> Term<'a> {
        let density = (self.steps() + 1.0) / self.padded_width();
        let [at, start] = [x, self.min].map(|x| (x.cast(F64) * density).round());
        self.is_point().select(0.0, (at - start).cast(I64)) + codes(self.dtype).0
    }

    /// The [`position`](Scale::position) of zero, as an `i32`.
    pub(super) fn zero_point(self) -> Term<'a> {
        self.position(self.min.number(0.0)).cast(I32)
    }

    /// The nearest code, as a plain integer.
    pub(super) fn encode_finely(self, x: Term<'a>) -> Term<'a> {
        self.saturate(self.position(x))
    }

    /// The code that is nearest to a position, as a plain integer.
    pub(super) fn saturate(self, position: Term<'a>) -> Term<'a> {
        let (least, most) = codes(self.dtype);
        position.clamp(least, most).cast(self.dtype.storage())
    }
}
