//! Sums, products and activations of codes.

use regraft_ir::Node;
use regraft_prim::Value;
use regraft_tensor::DType::{F64, I32, I64, QI8, QI32, QU8};
use regraft_tensor::Shape;

use super::formula::{Term, formula};
use super::scale::Scale;
use super::{elementwise, lower_as, range, require_kernel, with_range};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "QuantizedAdd" => OpSpec::many(add).shapes(|_| Ok(with_range(Shape::UNKNOWN)));
    "QuantizedMul" => OpSpec::many(mul).shapes(|_| Ok(with_range(Shape::UNKNOWN)));
    "QuantizedMatMul" => OpSpec::many(mat_mul);
    "QuantizedBiasAdd" => elementwise(bias_add);
    "QuantizedRelu" => elementwise(|cx| relu(cx, None));
    "QuantizedRelu6" => elementwise(|cx| relu(cx, Some(6.0)));
}

/// Two `qu8` tensors, then the range of each. The attribute `result` must say `qi32`.
pub(super) fn pair(cx: &mut Lowering<'_>, [x, y]: [Value; 2], result: &str) -> Lowered<[Value; 6]> {
    require_kernel(cx, [cx.dtype(x), cx.dtype(y), cx.attr(result)?] == [QU8, QU8, QI32])?;
    let ([x_min, x_max], [y_min, y_max]) = (range(cx, 2)?, range(cx, 4)?);
    Ok([x, y, x_min, x_max, y_min, y_max])
}

/// The kernels only repeat one operand whole. Other broadcasts they refuse, or get wrong.
fn repeating_pair(cx: &mut Lowering<'_>) -> Lowered<[Value; 6]> {
    let [x, y] = cx.operands()?;
    match (cx.ty(x).known_dims(), cx.ty(y).known_dims()) {
        (Some(left), Some(right)) => {
            let [left, right] = [&left, &right].map(|dims| {
                let ones = dims.iter().take_while(|&&size| size == 1).count();
                &dims[ones..]
            });
            ensure!(left.ends_with(right) || right.ends_with(left), "one shape must be the end of the other");
        }
        _ => cx.only_for_shapes("an operand's shape")?,
    }
    pair(cx, [x, y], "Toutput")
}

fn add(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let operands = repeating_pair(cx)?;
    let single = operands[..2].iter().position(|&x| cx.ty(x).count() == 1);
    let results = formula(cx, operands, |[x, y, x_min, x_max, y_min, y_max]| {
        let (left, right) = (Scale::of(x, x_min, x_max).proper(), Scale::of(y, y_min, y_max).proper());
        let sum = Scale::wide(left.reach().max(right.reach()) * f64::from(1 << 14));
        let [x, y] = [(0, x, left), (1, y, right)].map(|(index, x, scale)| match single == Some(index) {
            true => sum.encode_finely(scale.decode_finely(x)),
            false => extrapolated(x, scale, sum),
        });
        [(x + y).cast(QI32), sum.min, sum.max]
    });
    results.map(Vec::from)
}

/// Maps codes to another scale along the line through the images of the codes 0 and 1.
fn extrapolated<'a>(x: Term<'a>, from: Scale<'a>, to: Scale<'a>) -> Term<'a> {
    let [first, second] = [0.0, 1.0].map(|code| to.position(from.decode_finely(from.min.number(code))));
    to.saturate(first + x.cast(I64) * (second - first).cast(I32).cast(I64))
}

fn mul(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let operands = repeating_pair(cx)?;
    let results = formula(cx, operands, |[x, y, x_min, x_max, y_min, y_max]| {
        let (left, right) = (Scale::of(x, x_min, x_max).proper(), Scale::of(y, y_min, y_max).proper());
        let product = (x.cast(I32) - left.zero_point()) * (y.cast(I32) - right.zero_point());
        let scale = left.product(right);
        [product.cast(QI32), scale.min, scale.max]
    });
    results.map(Vec::from)
}

/// Codes less their zero point, in `f64`: it holds their sums of products exactly, and multiplies much faster
/// than integers do.
pub(super) fn centered<'a>(x: Term<'a>, scale: Scale<'a>) -> Term<'a> {
    x.cast(F64) - scale.zero_point().cast(F64)
}

/// Sums of products of [`centered`] codes, wrapped to 32 bits.
pub(super) fn wrapped(cx: &mut Lowering<'_>, sums: Value) -> Lowered<Value> {
    let whole = cx.convert(sums, I64)?;
    Ok(cx.convert(whole, QI32)?)
}

fn mat_mul(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let matrices = [cx.ranked(0, 2)?, cx.ranked(1, 2)?];
    let operands = pair(cx, matrices, "Toutput")?;
    let [a, b, min, max] = formula(cx, operands, |[a, b, a_min, a_max, b_min, b_max]| {
        let (left, right) = (Scale::of(a, a_min, a_max).proper(), Scale::of(b, b_min, b_max).proper());
        let scale = left.product(right);
        [centered(a, left), centered(b, right), scale.min, scale.max]
    })?;
    let mut plain = Node::new("MatMul", []);
    for name in ["transpose_a", "transpose_b"] {
        plain.attrs.insert(name, cx.attr::<bool>(name)?);
    }
    let sums = lower_as(cx, &plain, &[a, b])?;
    Ok(vec![wrapped(cx, sums)?, min, max])
}

fn bias_add(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, bias) = (cx.operand(0)?, cx.ranked(1, 1)?);
    let dtypes = [cx.dtype(x), cx.dtype(bias), cx.attr("out_type")?];
    require_kernel(cx, matches!(dtypes, [QU8, QU8, QI32] | [QI8, QI8, QI32]))?;
    ensure!(cx.rank(x) >= 2, "the input must have at least 2 axes");
    let (channels, length) = (cx.dims(x).remove(cx.rank(x) - 1), cx.ty(bias).count());
    cx.unify(&channels, &length, |_| format!("there are {length} biases for {channels} channels"))?;
    cx.at_least(&length, 1, || "the bias is empty".into())?;
    let ([x_min, x_max], [min, max]) = (range(cx, 2)?, range(cx, 4)?);
    let results = formula(cx, [x, bias, x_min, x_max, min, max], |[x, bias, x_min, x_max, min, max]| {
        let (left, right) = (Scale::of(x, x_min, x_max), Scale::of(bias, min, max));
        let sum = Scale::wide(left.reach().max(right.reach()) * f64::from(1 << 17));
        let [x, bias] = [left.decode(x), right.decode(bias)].map(|floats| sum.encode(floats).cast(I32));
        [(x + (bias + sum.encode_finely(min.number(0.0)))).cast(QI32), sum.min, sum.max]
    });
    results.map(Vec::from)
}

fn relu(cx: &mut Lowering<'_>, ceiling: Option<f64>) -> Lowered<Vec<Value>> {
    let (x, [min, max]) = (cx.operand(0)?, range(cx, 1)?);
    let dtype = cx.dtype(x);
    require_kernel(cx, matches!(dtype, QU8 | QI32) && dtype == cx.attr("out_type")?)?;
    let results = formula(cx, [x, min, max], |[x, min, max]| {
        let code = |number| Scale::of(x, min, max).encode_finely(min.number(number));
        let positive = x.cast(dtype.storage()).max(code(0.0));
        [ceiling.map_or(positive, |ceiling| positive.min(code(ceiling))).cast(dtype), min, max]
    });
    results.map(Vec::from)
}
