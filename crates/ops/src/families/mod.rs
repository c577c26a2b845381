//! The built-in op specs. Each family has its recorded cases in the file of testdata/ops with its name.

mod activation;
mod binary;
mod blocks;
mod cast;
mod conv;
mod einsum;
mod gather;
mod layout;
mod logic;
mod matmul;
mod norm;
mod opaque;
mod pad;
mod pool;
mod range;
mod reduce;
mod shape;
mod slice;
mod unary;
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
