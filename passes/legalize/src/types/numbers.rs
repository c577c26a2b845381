//! Which numbers each element type holds.

use regraft_pass::prelude::*;

/// The bits of a float's significand and of its exponent; for a complex type, of each part.
fn float_bits(dtype: DType) -> Option<(u32, u32)> {
    match dtype {
        DType::F16 => Some((11, 5)),
        DType::BF16 => Some((8, 8)),
        DType::F32 | DType::C64 => Some((24, 8)),
        DType::F64 | DType::C128 => Some((53, 11)),
        _ => None,
    }
}

/// The unbroken run of whole numbers that a type holds.
pub(super) fn whole_numbers(dtype: DType) -> Option<Interval> {
    let of_float = || float_bits(dtype).map(|(digits, _)| Interval::new(-(1 << digits), 1 << digits));
    Interval::of_type(dtype).or_else(of_float)
}

/// Whether `dtype` holds every whole number of `range`.
pub(super) fn holds(dtype: DType, range: Interval) -> bool {
    whole_numbers(dtype).is_some_and(|all| all.contains(range))
}

/// Whether a cast from `narrow` to `wide` keeps every value.
pub(super) fn embeds(narrow: DType, wide: DType) -> bool {
    match (float_bits(narrow), float_bits(wide)) {
        _ if narrow == wide => true,
        (Some(ours), Some(theirs)) => {
            ours.0 <= theirs.0 && ours.1 <= theirs.1 && (wide.is_complex() || !narrow.is_complex())
        }
        _ => Interval::of_type(narrow).is_some_and(|all| holds(wide, all)),
    }
}

/// The greatest finite value of a float type.
pub(super) fn greatest_float(dtype: DType) -> Option<f64> {
    let (digits, exponent) = float_bits(dtype)?;
    Some((2.0 - 2f64.powi(1 - digits as i32)) * 2f64.powi((1 << (exponent - 1)) - 1))
}

/// A tensor as `Cast` would give it. A splat stays one.
pub(super) fn cast_tensor(tensor: &Tensor, to: DType) -> Option<Tensor> {
    let cast = Node::new("Cast", [NodeId::new(0).result(0)])
        .with_attr("SrcT", tensor.dtype())
        .with_attr("DstT", to)
        .with_results([Type::of(to)]);
    let converted = ops::evaluate(&cast, &[stored(tensor)]).ok()?.pop()?;
    if tensor.single().is_some() { converted.splat(tensor.dims()).ok() } else { Some(converted) }
}

/// Whether `dtype` holds every element of a tensor as it is.
pub(super) fn holds_tensor(dtype: DType, tensor: &Tensor) -> bool {
    if let Some(range) = Interval::of_tensor(tensor) {
        return holds(dtype, range);
    }
    let tensor = stored(tensor);
    embeds(tensor.dtype(), dtype)
        || cast_tensor(&tensor, dtype).and_then(|there| cast_tensor(&there, tensor.dtype())) == Some(tensor)
}

/// The elements that a tensor stores: of a splat, one.
pub(super) fn stored(tensor: &Tensor) -> Tensor {
    tensor.single().unwrap_or_else(|| tensor.clone())
}

#[cfg(test)]
mod tests {
    use DType::*;

    use super::*;

    #[test]
    fn a_type_embeds_in_those_that_hold_all_its_values() {
        for (narrow, wide) in
            [(U8, I16), (U32, I64), (I16, F32), (I32, F64), (BF16, F32), (F32, C64), (Bool, I8)]
        {
            assert!(embeds(narrow, wide) && !embeds(wide, narrow), "{narrow} in {wide}");
        }
        for (a, b) in [(I8, U64), (I32, F32), (I64, F64), (F16, BF16), (C64, F64), (QI8, I32)] {
            assert!(!embeds(a, b) && !embeds(b, a), "{a} and {b}");
        }
        assert_eq!((greatest_float(F16), greatest_float(F64)), (Some(65504.0), Some(f64::MAX)));
    }
}
