//! Eight-bit arithmetic, bit for bit as TensorFlow's CPU kernels round it, and the float ops that imitate it.
//!
//! A quantized tensor travels with two floats, the ends of its [range](scale::Scale).

mod arithmetic;
mod convert;
mod formula;
mod imitate;
mod layout;
mod norm;
mod resize;
mod scale;
mod windows;

use regraft_ir::Node;
use regraft_prim::Value;
use regraft_tensor::{Shape, Size};

use crate::lowering::ensure;
use crate::spec::spec;
use crate::{LowerError, Lowered, Lowering, OpSpec};

/// An op that gives a tensor of its first operand's shape, and a range.
const fn elementwise(lower: fn(&mut Lowering<'_>) -> Lowered<Vec<Value>>) -> OpSpec {
    OpSpec::many(lower).shapes(|cx| Ok(with_range(cx.shape(0))))
}

/// An op that gives a batch of images, and a range.
const fn on_images(lower: fn(&mut Lowering<'_>) -> Lowered<Vec<Value>>) -> OpSpec {
    OpSpec::many(lower).shapes(|_| Ok(with_range(Shape::of_rank(4))))
}

fn with_range(shape: Shape) -> Vec<Shape> {
    vec![shape, Shape::scalar(), Shape::scalar()]
}

/// The two scalar operands that start at `index`.
fn range(cx: &mut Lowering<'_>, index: usize) -> Lowered<[Value; 2]> {
    Ok([cx.ranked(index, 0)?, cx.ranked(index + 1, 0)?])
}

/// The ranges in operands 1 and 2, one for each slice of `x` along an axis, ready to broadcast.
fn ranges_along(cx: &mut Lowering<'_>, x: Value, axis: usize) -> Lowered<[Value; 2]> {
    ensure!(axis < cx.rank(x), "{} has no axis {axis}", cx.ty(x));
    let mut dims = vec![Size::ONE; cx.rank(x)];
    dims[axis] = cx.dims(x).remove(axis);
    let mut ends = [cx.ranked(1, 1)?, cx.ranked(2, 1)?];
    for end in &mut ends {
        let count = cx.ty(*end).count();
        cx.unify(&count, &dims[axis], |_| format!("there are {count} ranges for {} slices", dims[axis]))?;
        *end = cx.reshape(*end, &dims)?;
    }
    Ok(ends)
}

/// Rejects the element types that the signature allows, but that TensorFlow has no kernel for.
fn require_kernel(cx: &Lowering<'_>, has_kernel: bool) -> Lowered<()> {
    ensure!(has_kernel, "TensorFlow has no kernel for `{}` with these element types", cx.op());
    Ok(())
}

/// What a plain op with one result makes of these operands.
fn lower_as(cx: &mut Lowering<'_>, node: &Node, operands: &[Value]) -> Lowered<Value> {
    let lower = spec(&node.op).and_then(|spec| spec.lower);
    let lower = lower.ok_or_else(|| LowerError::Unsupported(format!("`{}` does not lower", node.op)))?;
    Ok(lower.apply(&mut Lowering::over_values(node, operands, cx))?[0])
}
