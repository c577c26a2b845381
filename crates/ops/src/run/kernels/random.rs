//! Random numbers. A seeded node gives TensorFlow's own sequence, call after call.

use regraft_ir::{Module, Node, Result, Rewriter};
use regraft_tensor::{DType, Tensor};
use rustc_hash::FxHashMap;

use super::store::Variable;
use super::{Kernel, State, bad_operand};
use crate::families::checked::{one_integer, setting};
use crate::random::distributions::Distribution::{self, Between, Bits, Normal, Truncated, Uniform};
use crate::random::{BLOCKS_PER_ELEMENT, Philox, Source, crops, rejection, require_philox, samples};
use crate::{LowerError, Lowered, TensorFlow, attr, effects};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("RandomUniform", seeded),
    Kernel::new("RandomStandardNormal", seeded),
    Kernel::new("TruncatedNormal", seeded),
    Kernel::new("RandomUniformInt", seeded),
    Kernel::new("RandomGamma", seeded),
    Kernel::new("RandomPoissonV2", seeded),
    Kernel::new("RandomShuffle", seeded),
    Kernel::new("Multinomial", seeded),
    Kernel::new("SampleDistortedBoundingBox", seeded),
    Kernel::new("SampleDistortedBoundingBoxV2", seeded),
    Kernel::new("RngReadAndSkip", |_, _, operands| Ok(vec![skip(operands)?])),
    Kernel::new("RngSkip", |_, _, operands| skip(operands).map(|_| Vec::new())),
    Kernel::new("StatefulUniform", |_, node, operands| generate(Uniform, node, operands)),
    Kernel::new("StatefulStandardNormalV2", |_, node, operands| generate(Normal, node, operands)),
    Kernel::new("StatefulTruncatedNormal", |_, node, operands| generate(Truncated, node, operands)),
    Kernel::new("StatefulUniformFullInt", |_, node, operands| generate(Bits, node, operands)),
    Kernel::new("StatefulUniformInt", |_, node, operands| {
        generate(Between(&operands[3], &operands[4]), node, operands)
    }),
];

/// Gives each unseeded random op seeds that follow from its name and `salt`. Two versions of a graph then draw
/// the same numbers, in the interpreter and in TensorFlow alike.
pub fn seed_random_ops(module: &mut Module, salt: u32) -> Result<()> {
    let library = Module::default();
    let is_unseeded = |node: &Node| seeds(node) == Some((0, 0)) && effects(&library, node).random;
    for (_, graph) in module.graphs_mut() {
        let ids: Vec<_> = graph.nodes().filter(|(_, node)| is_unseeded(node)).map(|(id, _)| id).collect();
        let mut rewriter = Rewriter::new(graph, &TensorFlow);
        for id in ids {
            rewriter.edit(id, |patch| {
                let node = patch.node_mut(id);
                // FNV-1a
                let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
                node.attrs.insert("seed", node.name.bytes().fold(0xCBF2_9CE4_8422_2325, mix) as i64);
                node.attrs.insert("seed2", i64::from(salt) + 1);
            })?;
        }
    }
    Ok(())
}

fn seeds(node: &Node) -> Option<(i64, i64)> {
    Some((attr(node, "seed")?.to()?, attr(node, "seed2")?.to()?))
}

/// By the path of calls, where each node is in its stream. Names repeat between functions, so a node is known by its address, which
/// holds for as long as the interpreter keeps the module and its plans.
#[derive(Default)]
pub(super) struct Streams(FxHashMap<(u64, usize), Philox>);

fn refusal(error: LowerError) -> regraft_ir::Diagnostic {
    match error {
        LowerError::Invalid(error) => bad_operand(error.message()),
        LowerError::Unsupported(why) | LowerError::NotStatic(why) => bad_operand(why),
    }
}

/// Draws from a stream, and moves it on.
fn advance(stream: &mut Philox, draw: impl FnOnce(Source<'_>) -> Lowered<Tensor>) -> Result<Vec<Tensor>> {
    Ok(vec![draw(&mut |blocks| reserve(stream, blocks)).map_err(refusal)?])
}

fn reserve(stream: &mut Philox, blocks: u128) -> Philox {
    std::mem::replace(stream, stream.skipping(blocks))
}

/// Draws from the node's own stream.
fn seeded(state: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (seed, seed2) = seeds(node).unwrap_or_default();
    let stream = state.streams.0.entry((state.call_path, std::ptr::from_ref(node).addr()));
    draw_from(stream.or_insert_with(|| Philox::seeded(seed, seed2)), node, operands)
}

/// Computes a random op that has the attributes `seed` and `seed2`, for a caller that keeps the stream.
pub fn draw_from(stream: &mut Philox, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    if node.op.starts_with("SampleDistortedBoundingBox") && operands.len() >= 2 {
        return crops::crop(&mut |blocks| reserve(stream, blocks), node, operands).map_err(refusal);
    }
    advance(stream, |source| match (node.op.as_str(), operands) {
        ("RandomUniform", [shape]) => Uniform.draw(source, setting(node, "dtype")?, shape),
        ("RandomStandardNormal", [shape]) => Normal.draw(source, setting(node, "dtype")?, shape),
        ("TruncatedNormal", [shape]) => Truncated.draw(source, setting(node, "dtype")?, shape),
        ("RandomUniformInt", [shape, low, high]) => Between(low, high).draw(source, low.dtype(), shape),
        ("RandomGamma", [shape, alpha]) => rejection::gamma(source, shape, alpha),
        ("RandomPoissonV2", [shape, rates]) => {
            rejection::poisson(source, setting(node, "dtype")?, shape, rates)
        }
        ("RandomShuffle", [values]) => samples::shuffle(source, values),
        ("Multinomial", [logits, count]) => {
            samples::multinomial(source, logits, count, setting(node, "output_dtype")?)
        }
        (op, _) => {
            Err(LowerError::invalid(format!("cannot draw for `{op}` of {} operand(s)", operands.len())))
        }
    })
}

/// Works on the stream of a `tf.random.Generator`, a variable that starts with a counter's halves and a key.
fn with_generator<T>(operands: &[Tensor], work: impl FnOnce(&mut Philox) -> Result<T>) -> Result<T> {
    one_integer(&operands[1], "alg").and_then(require_philox).map_err(refusal)?;
    let variable = Variable::of(&operands[0])?;
    let old = variable.read()?;
    if old.dtype() != DType::I64 || !matches!(old.dims(), [(3..)]) {
        return Err(bad_operand(format!("the state of a generator must be three i64, not {old:?}")));
    }
    let mut words = old.to_i64s().map_err(bad_operand)?;
    let mut stream =
        Philox::at(words[2] as u64, u128::from(words[1] as u64) << 64 | u128::from(words[0] as u64));
    let outcome = work(&mut stream)?;
    words[..3].copy_from_slice(&state_words(&stream));
    variable.write(Tensor::vector(words)).map(|()| outcome)
}

fn state_words(stream: &Philox) -> [i64; 3] {
    let (key, counter) = stream.position();
    [counter as i64, (counter >> 64) as i64, key as i64]
}

/// Sets aside the blocks for a number of elements, and gives the state from before.
fn skip(operands: &[Tensor]) -> Result<Tensor> {
    let count = operands[2].reinterpret(DType::I64).map_err(bad_operand)?;
    let count = one_integer(&count, "delta").map_err(refusal)?;
    let blocks = count.wrapping_mul(BLOCKS_PER_ELEMENT as i64) as u64;
    with_generator(operands, |stream| {
        Ok(Tensor::vector(state_words(&std::mem::replace(stream, stream.skipping(blocks.into())))))
    })
}

fn generate(distribution: Distribution<'_>, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    with_generator(operands, |stream| {
        advance(stream, |source| distribution.draw(source, setting(node, "dtype")?, &operands[2]))
    })
}
