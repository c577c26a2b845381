//! Random numbers that follow from the operands: from a seed, or in the later ops from a key and a counter.

use regraft_ir::Node;
use regraft_tensor::{DType, Shape, Tensor};

use super::checked::{one_integer, setting};
use super::shape::listed_shape;
use crate::lowering::ensure;
use crate::random::distributions::Distribution::{self, Between, Bits, Normal, Truncated, Uniform};
use crate::random::{PHILOX, Philox, crops, rejection, require_philox, samples};
use crate::{Computation, Effects, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "StatelessRandomUniform" | "StatelessRandomUniformV2" => shaped(|node, operands| draw(Uniform, node, operands));
    "StatelessRandomNormal" | "StatelessRandomNormalV2" => shaped(|node, operands| draw(Normal, node, operands));
    "StatelessTruncatedNormal" | "StatelessTruncatedNormalV2" =>
        shaped(|node, operands| draw(Truncated, node, operands));
    "StatelessRandomUniformFullInt" | "StatelessRandomUniformFullIntV2" =>
        shaped(|node, operands| draw(Bits, node, operands));
    "StatelessRandomUniformInt" | "StatelessRandomUniformIntV2" => shaped(|node, operands| {
        let (rest, bounds) = operands.split_at(operands.len() - 2);
        draw(Between(&bounds[0], &bounds[1]), node, rest)
    });
    "StatelessRandomGammaV2" | "StatelessRandomGammaV3" => shaped(|_, operands| {
        let (stream, shape, alphas) = parameterized(operands)?;
        Ok(vec![rejection::gamma(&mut |_| stream.clone(), &shape, alphas)?])
    });
    "StatelessRandomPoisson" => shaped(|node, operands| {
        let (stream, shape, rates) = parameterized(operands)?;
        Ok(vec![rejection::poisson(&mut |_| stream.clone(), setting(node, "dtype")?, &shape, rates)?])
    });
    "StatelessMultinomial" => OpSpec::computed(multinomial).shapes(multinomial_shape);
    "StatelessSampleDistortedBoundingBox" => OpSpec::computed(crop)
        .shapes(|_| Ok(vec![Shape::known(&[3]), Shape::known(&[3]), Shape::known(&[1, 1, 4])]));
    "StatelessShuffle" => OpSpec::computed(shuffle).shapes(super::same_shape);
    "StatelessRandomGetKeyCounter" | "StatelessRandomGetKeyCounterAlg" => OpSpec::computed(key_and_counter)
        .shapes(|_| Ok(vec![Shape::known(&[1]), Shape::known(&[2]), Shape::scalar()]));
    // Its signature calls it stateful only because each kind of device gives its own answer.
    "StatelessRandomGetAlg" =>
        OpSpec::computed(|_, _| Ok(vec![Tensor::scalar(PHILOX)])).shapes(super::scalar).effects(Effects::NONE);
}

/// An op whose first operand lists the result's sizes.
const fn shaped(compute: Computation) -> OpSpec {
    OpSpec::computed(compute).shapes(|cx| listed_shape(cx, 0))
}

/// The stream of a seed, or of a key, a counter and an algorithm.
fn stream(operands: &[Tensor]) -> Lowered<Philox> {
    let [key, counter, algorithm] = operands else {
        let seed = &operands[0];
        let is_seed = seed.dims() == [2] && matches!(seed.dtype(), DType::I32 | DType::I64);
        ensure!(is_seed, "the seed must be two i32 or two i64, not {seed:?}");
        let halves = seed.to_i64s()?;
        return Ok(Philox::scrambled([halves[0], halves[1]]));
    };
    require_philox(one_integer(algorithm, "alg")?)?;
    ensure!(key.dims() == [1], "the key must have the shape [1], not {}", key.shape());
    ensure!(
        matches!(counter.dims(), [(2..)]),
        "the counter must have the shape [2], not {}",
        counter.shape()
    );
    let halves = counter.values::<u64>()?;
    Ok(Philox::at(key.values()?[0], u128::from(halves[1]) << 64 | u128::from(halves[0])))
}

fn draw(distribution: Distribution<'_>, node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let stream = stream(&operands[1..])?;
    Ok(vec![distribution.draw(&mut |_| stream.clone(), setting(node, "dtype")?, &operands[0])?])
}

/// The stream, the first sizes and the parameters of an op whose shape ends with that of its last operand.
fn parameterized(operands: &[Tensor]) -> Lowered<(Philox, Tensor, &Tensor)> {
    let (shape, parameters) = (&operands[0], &operands[operands.len() - 1]);
    ensure!(matches!(shape.dims(), [..=255]), "a shape must be a short vector of sizes, not {shape:?}");
    let (sizes, last) = (shape.to_i64s()?, Vec::from_iter(parameters.dims().iter().map(|&size| size as i64)));
    ensure!(sizes.ends_with(&last), "the shape {sizes:?} must end with the parameters' shape, {last:?}");
    let first = Tensor::vector(&sizes[..sizes.len() - last.len()]);
    Ok((stream(&operands[1..operands.len() - 1])?, first, parameters))
}

fn multinomial(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (stream, dtype) = (stream(&operands[2..])?, setting(node, "output_dtype")?);
    Ok(vec![samples::multinomial(&mut |_| stream.clone(), &operands[0], &operands[1], dtype)?])
}

pub(super) fn multinomial_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let count = cx.ranked(1, 0)?;
    let count = cx.partial(count)?.remove(0).filter(|count| cx.is_natural(count));
    Ok(vec![Shape::new([cx.shape(0).size(0).cloned(), count])])
}

fn shuffle(_: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let stream = stream(&operands[1..])?;
    Ok(vec![samples::shuffle(&mut |_| stream.clone(), &operands[0])?])
}

fn crop(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let stream = stream(&operands[3..])?;
    crops::crop(&mut |_| stream.clone(), node, operands)
}

fn key_and_counter(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (key, counter) = stream(operands)?.position();
    let mut results = vec![Tensor::vector([key]), Tensor::vector([counter as u64, (counter >> 64) as u64])];
    results.extend(node.op.ends_with("Alg").then(|| Tensor::scalar(PHILOX)));
    Ok(results)
}
