//! Special functions, and functions of a number's bits. All are computed in `f64` and rounded once.

mod bessel;
mod gamma;
mod integrals;

use regraft_ir::Node;
use regraft_prim::{Builder, Dims, Value};
use regraft_tensor::{DType, Shape, Tensor};

use super::eager::{eagerly, numbers, shaped_like, tensor};
use super::same_shape;
use crate::{Lowered, Lowering, OpSpec, register_ops};

/// The spec of an op that applies a function to each element.
macro_rules! each {
    ($function:expr) => {
        OpSpec::computed(|node, operands| map(node, operands, |[x]| $function(x))).shapes(same_shape)
    };
}

/// The spec of an op that applies a function to each pair of elements, which broadcast.
macro_rules! each_pair {
    ($function:expr) => {
        OpSpec::computed(|node, operands| map(node, operands, |[x, y]| $function(x, y)))
            .shapes(broadcast_shape)
    };
}

register_ops! {
    "Lgamma" => each!(libm::lgamma);
    "Digamma" => each!(gamma::digamma);
    "Polygamma" => each_pair!(gamma::polygamma);
    "Zeta" => each_pair!(gamma::zeta);
    "Igamma" => each_pair!(gamma::lower_share);
    "Igammac" => each_pair!(gamma::upper_share);
    "Betainc" => OpSpec::computed(betainc).shapes(broadcast_shape);
    "Erfinv" => each!(integrals::erfinv);
    "Ndtri" => each!(integrals::normal_quantile);
    "Dawsn" => each!(integrals::dawson);
    "Expint" => each!(integrals::exponential);
    "FresnelCos" => each!(integrals::fresnel_cos);
    "FresnelSin" => each!(integrals::fresnel_sin);
    "Spence" => each!(integrals::spence);
    "BesselI0" => each!(bessel::i::<0>);
    "BesselI1" => each!(bessel::i::<1>);
    "BesselI0e" => each!(bessel::scaled_i::<0>);
    "BesselI1e" => each!(bessel::scaled_i::<1>);
    "BesselK0" => each!(bessel::k::<0>);
    "BesselK1" => each!(bessel::k::<1>);
    "BesselK0e" => each!(bessel::scaled_k::<0>);
    "BesselK1e" => each!(bessel::scaled_k::<1>);
    "BesselJ0" => each!(bessel::j::<0>);
    "BesselJ1" => each!(bessel::j::<1>);
    "BesselY0" => each!(bessel::y::<0>);
    "BesselY1" => each!(bessel::y::<1>);
    "NextAfter" => OpSpec::computed(|node, operands| eagerly(node, operands, next_after)).shapes(broadcast_shape);
    "PopulationCount" => OpSpec::computed(population_count).shapes(same_shape);
    "CumulativeLogsumexp" => OpSpec::computed(|node, operands| eagerly(node, operands, running_logsumexp))
        .shapes(same_shape);
}

/// Sums terms until one no longer counts. The terms may grow at first.
fn series(first: f64, mut next: impl FnMut(f64) -> f64) -> f64 {
    let mut sum = first;
    for n in 1..MAX_TERMS {
        let term = next(f64::from(n));
        sum += term;
        if term.abs() <= sum.abs() * f64::EPSILON / 16.0 || sum.is_nan() {
            return sum;
        }
    }
    f64::NAN
}

/// Sums terms of which each is the last times a ratio.
fn series_by_ratio(mut term: f64, ratio: impl Fn(f64) -> f64) -> f64 {
    series(term, |n| {
        term *= ratio(n);
        term
    })
}

/// Bounds the work on one element. A function that has not settled by then is NaN.
const MAX_TERMS: u32 = 1 << 20;

fn broadcast_dims(cx: &mut Lowering<'_>) -> Lowered<Dims> {
    (0..cx.operand_count()).try_fold(Dims::new(), |dims, index| {
        let operand = cx.operand(index)?;
        Ok(Builder::broadcast_dims(&dims, &cx.dims(operand))?)
    })
}

fn broadcast_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::of_sizes(&broadcast_dims(cx)?)])
}

fn broadcast_operands<const N: usize>(cx: &mut Lowering<'_>) -> Lowered<[Value; N]> {
    let (mut operands, dims) = (cx.operands()?, broadcast_dims(cx)?);
    for operand in &mut operands {
        *operand = cx.broadcast(*operand, &dims)?;
    }
    Ok(operands)
}

fn map<const N: usize>(
    node: &Node,
    operands: &[Tensor],
    function: fn([f64; N]) -> f64,
) -> Lowered<Vec<Tensor>> {
    eagerly(node, operands, |cx| {
        let operands = broadcast_operands::<N>(cx)?;
        let columns = operands.iter().map(|&operand| numbers(cx, operand)).collect::<Lowered<Vec<_>>>()?;
        let results = (0..columns[0].len()).map(|at| function(std::array::from_fn(|n| columns[n][at])));
        Ok(vec![shaped_like(cx, operands[0], results.collect())?])
    })
}

/// Only scalars broadcast.
fn betainc(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let shapes: Vec<_> = operands.iter().filter(|operand| operand.rank() > 0).map(Tensor::dims).collect();
    crate::lowering::ensure!(
        shapes.windows(2).all(|pair| pair[0] == pair[1]),
        "the shapes {shapes:?} must be equal"
    );
    map(node, operands, |[a, b, x]| gamma::beta_share(a, b, x))
}

fn next_after(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    fn step<T: regraft_tensor::Element>(x: &Tensor, y: &Tensor, next: fn(T, T) -> T) -> Lowered<Tensor> {
        Ok(Tensor::new(x.dims(), x.values()?.iter().zip(&*y.values()?).map(|(&x, &y)| next(x, y)).collect()))
    }
    let [x, y] = broadcast_operands(cx)?;
    let (x, y) = (tensor(cx, x)?, tensor(cx, y)?);
    let next =
        if x.dtype() == DType::F32 { step(&x, &y, libm::nextafterf) } else { step(&x, &y, libm::nextafter) };
    Ok(vec![cx.constant(next?)])
}

fn population_count(_: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (x, bytes) = (&operands[0], operands[0].bytes()?);
    let ones = |element: &[u8]| element.iter().map(|byte| byte.count_ones() as u8).sum::<u8>();
    Ok(vec![Tensor::new(x.dims(), bytes.chunks(x.dtype().byte_size().unwrap_or(1)).map(ones).collect())])
}

fn running_logsumexp(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, axis, is_exclusive) = (cx.operand(0)?, cx.integer(1)?, cx.attr("exclusive")?);
    let (axis, is_backward) = (cx.axis(axis, cx.rank(x))?, cx.attr("reverse")?);
    let (last, length) = (cx.rank(x) - 1, tensor(cx, x)?.dims()[axis]);
    let rows = cx.move_axis(x, axis, last)?;
    let mut elements = numbers(cx, rows)?;
    for row in elements.chunks_mut(length.max(1)) {
        let mut total = f64::NEG_INFINITY;
        for step in 0..length {
            let element = &mut row[if is_backward { length - 1 - step } else { step }];
            let (low, high) = if total < *element { (total, *element) } else { (*element, total) };
            let next = if high == f64::NEG_INFINITY { low } else { high + (low - high).exp().ln_1p() };
            (*element, total) = (if is_exclusive { total } else { next }, next);
        }
    }
    let totals = shaped_like(cx, rows, elements)?;
    Ok(vec![cx.move_axis(totals, last, axis)?])
}
