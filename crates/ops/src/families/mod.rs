//! The built-in op specs. Each family has its recorded cases in the file of testdata/ops with its name.

mod activation;
mod audio;
mod binary;
mod blocks;
mod cast;
pub(crate) mod checked;
mod codecs;
mod color;
mod complex;
mod conv;
mod detection;
mod diagonal;
mod eager;
mod einsum;
mod formula;
mod fourier;
mod fused;
mod gather;
mod gradient;
mod histogram;
mod indexing;
mod layout;
mod linalg;
mod logic;
mod loss;
mod matmul;
mod norm;
mod opaque;
mod pad;
mod parsing;
mod patches;
mod pool;
mod quantized;
mod ragged;
mod range;
mod recurrent;
mod reduce;
mod reorder;
mod resize;
mod retired;
mod scatter;
mod search;
mod segment;
mod sets;
mod shape;
mod slice;
mod sparse;
mod special;
mod stateless;
mod strings;
mod unary;
mod versions;
mod window;

use regraft_tensor::Shape;

use crate::{Lowered, Lowering};

/// The shape rule of an op whose result has its first operand's shape.
fn same_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![cx.shape(0)])
}

/// The shape rule of an op whose result has its first operand's rank.
fn same_rank(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(cx.shape(0).rank().map(Shape::of_rank).into_iter().collect())
}

fn scalar(_: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::scalar()])
}

fn vector(_: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(vec![Shape::of_rank(1)])
}
