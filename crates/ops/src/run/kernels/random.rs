//! Random numbers. A seeded node gives TensorFlow's own sequence, call after call.

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};

use regraft_ir::{Attr, Module, Node, Result, Rewriter};
use regraft_tensor::{DType, MAX_DENSE_BYTES, Tensor, element_count};
use rustc_hash::FxHashMap;

use super::philox::Philox;
use super::{Kernel, State, bad_operand};
use crate::{TensorFlow, attr, effects};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("RandomUniform", |state, node, operands| floats(state, node, operands, uniform)),
    Kernel::new("RandomStandardNormal", |state, node, operands| floats(state, node, operands, normal)),
    Kernel::new("TruncatedNormal", |state, node, operands| floats(state, node, operands, truncated)),
    Kernel::new("RandomUniformInt", integers),
];

/// TensorFlow sets this many blocks aside for each element, however few it uses.
const BLOCKS_PER_ELEMENT: u128 = 256;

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

/// Where each node is in its stream. Names repeat between functions, so a node is known by its address, which
/// holds for as long as the interpreter keeps the module and its plans.
#[derive(Default)]
pub(super) struct Streams(FxHashMap<usize, Philox>);

impl Streams {
    /// The part of a node's stream for its next `count` elements.
    fn reserve(&mut self, node: &Node, count: usize) -> Philox {
        let stream = self.0.entry(std::ptr::from_ref(node).addr()).or_insert_with(|| match seeds(node) {
            Some((0, 0)) | None => {
                Philox::new(RandomState::new().hash_one(0), RandomState::new().hash_one(1))
            }
            Some((seed, seed2)) => Philox::new(seed as u64, seed2 as u64),
        });
        let next = stream.skipping(count as u128 * BLOCKS_PER_ELEMENT);
        std::mem::replace(stream, next)
    }
}

/// The sizes that a shape operand lists, and their product.
fn listed_dims(shape: &Tensor) -> Result<(Vec<usize>, usize)> {
    let refuse = || bad_operand(format!("a shape must be a short vector of sizes, not {shape:?}"));
    if shape.rank() != 1 || shape.len() > u8::MAX.into() {
        return Err(refuse());
    }
    let sizes = shape.to_i64s().map_err(|_| refuse())?.into_iter().map(usize::try_from);
    let dims: Vec<_> = sizes.collect::<Result<_, _>>().map_err(|_| refuse())?;
    let count = element_count(&dims).filter(|&count| count as u64 <= MAX_DENSE_BYTES / 8);
    let count = count.ok_or_else(|| bad_operand(format!("the shape {dims:?} is too large to fill")))?;
    Ok((dims, count))
}

/// Draws at least `count` numbers.
type Distribution = fn(Philox, DType, usize) -> Vec<f64>;

fn floats(state: &mut State, node: &Node, operands: &[Tensor], draw: Distribution) -> Result<Vec<Tensor>> {
    let dtype = attr(node, "dtype").and_then(Attr::to::<DType>).filter(|dtype| dtype.is_float());
    let dtype = dtype.ok_or_else(|| bad_operand("`dtype` must be a floating-point type"))?;
    let (dims, count) = listed_dims(&operands[0])?;
    let values = draw(state.streams.reserve(node, count), dtype, count);
    Ok(vec![Tensor::from_f64s(dtype, &dims, &values[..count]).map_err(bad_operand)?])
}

/// A number in [0, 1) with as many random bits as `dtype` has in its fraction.
fn fraction(stream: &mut Philox, dtype: DType) -> f64 {
    let (bits, width) = match (u64::from(stream.word()), dtype) {
        (high, DType::F64) => (high << 32 | u64::from(stream.word()), 52),
        (word, DType::F16) => (word, 10),
        (word, DType::BF16) => (word, 7),
        (word, _) => (word, 23),
    };
    (bits % (1 << width)) as f64 / (1u64 << width) as f64
}

/// The Box-Muller transform. Types narrower than `f64` are computed in `f32`.
fn normal_pair(stream: &mut Philox, dtype: DType) -> [f64; 2] {
    let precision = if dtype == DType::F64 { DType::F64 } else { DType::F32 };
    let (length, angle) = (fraction(stream, precision), TAU * fraction(stream, precision));
    if dtype == DType::F64 {
        let radius = (-2.0 * length.max(1e-7).ln()).sqrt();
        return [angle.sin() * radius, angle.cos() * radius];
    }
    let (radius, angle) = ((-2.0 * (length as f32).max(1e-7).ln()).sqrt(), angle as f32);
    [angle.sin() * radius, angle.cos() * radius].map(f64::from)
}

fn uniform(mut stream: Philox, dtype: DType, count: usize) -> Vec<f64> {
    (0..count).map(|_| fraction(&mut stream, dtype)).collect()
}

fn normal(mut stream: Philox, dtype: DType, count: usize) -> Vec<f64> {
    (0..count.div_ceil(2)).flat_map(|_| normal_pair(&mut stream, dtype)).collect()
}

/// Rejection takes any number of words, so each group of elements starts at a place of its own.
fn truncated(stream: Philox, dtype: DType, count: usize) -> Vec<f64> {
    let group = if dtype == DType::F64 { 2 } else { 4 };
    let draw = |first: usize| {
        let mut stream = stream.skipping(first as u128 * BLOCKS_PER_ELEMENT / 4);
        let normals = std::iter::repeat_with(move || normal_pair(&mut stream, dtype)).flatten();
        normals.filter(|value| value.abs() < 2.0).take(group)
    };
    (0..count).step_by(group).flat_map(draw).collect()
}

fn integers(state: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let bound = |tensor: &Tensor| match (tensor.rank(), tensor.dtype()) {
        (0, DType::I32 | DType::I64) => Ok(tensor.to_i64s().map_err(bad_operand)?[0]),
        _ => Err(bad_operand(format!("a bound must be an i32 or i64 scalar, not {tensor:?}"))),
    };
    let (least, end, dtype) = (bound(&operands[1])?, bound(&operands[2])?, operands[1].dtype());
    let (dims, count) = listed_dims(&operands[0])?;
    if least >= end && count > 0 {
        return Err(bad_operand(format!("`minval` must be below `maxval`, but they are {least} and {end}")));
    }
    let mut stream = state.streams.reserve(node, count);
    let draw = |_| {
        let low = u64::from(stream.word());
        let bits = if dtype == DType::I64 { low | u64::from(stream.word()) << 32 } else { low };
        least.wrapping_add_unsigned(bits % end.abs_diff(least))
    };
    let values: Vec<_> = (0..count).map(draw).collect();
    Ok(vec![Tensor::from_i64s(dtype, &dims, &values).map_err(bad_operand)?])
}
