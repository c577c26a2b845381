//! Rewrites a program into the forms that kernels take. No arithmetic is regrouped across instructions.

mod bits;
mod phases;
mod thin;

use regraft_prim::{
    BinaryOp, Builder, Dims, Folding, Instruction, Padding, Prim, Program, ReduceOp, Result, Value,
    WindowAxis,
};
use regraft_tensor::{DType, Size};

/// The longest window that is summed in one running total, which keeps the rounding error small.
const LONGEST_POOLED_REDUCTION: usize = 4096;

pub(crate) fn simplify(program: &Program) -> Result<Program> {
    let program = normalize(program)?;
    Ok(thin::thin(&program)?.unwrap_or(program))
}

/// Afterward, every reduction is over the last axis, and pads that a window can absorb are gone.
fn normalize(program: &Program) -> Result<Program> {
    let mut b = Builder::new(Folding::Compact);
    let mut values = Vec::new();
    for (_, instruction) in program.instructions() {
        let operands: Vec<Value> =
            instruction.operands.iter().map(|operand| values[operand.index()]).collect();
        b.set_origin(instruction.origin);
        let value = match &instruction.prim {
            Prim::Reduce(op, axes) => reduce(&mut b, *op, operands[0], axes)?,
            Prim::ArgReduce(extreme, axis) => {
                let rows = with_axes_last(&mut b, operands[0], &[*axis])?;
                b.arg_reduce(*extreme, rows, 1)?
            }
            Prim::Conv { window, groups } => conv(&mut b, operands[0], operands[1], window, *groups)?,
            Prim::Bitcast => bits::cast(&mut b, operands[0], &instruction.ty)?,
            Prim::Pool(op, window) if window.len() > 2 => pool_by_axis(&mut b, *op, operands[0], window)?,
            Prim::Pool(op, window) => {
                let absorbed = absorb_pad(&b, operands[0], window)
                    .filter(|(x, padded)| ignores_zeros(&b, *op, *x, padded));
                let (x, window) = absorbed.unwrap_or((operands[0], window.clone()));
                b.pool(*op, x, &window)?
            }
            _ => b.copy(instruction, &operands)?,
        };
        values.push(if b.ty(value) == &instruction.ty {
            value
        } else {
            b.reshape(value, &instruction.ty.dims)?
        });
    }
    Ok(b.finish(&program.results().iter().map(|result| values[result.index()]).collect::<Vec<_>>()))
}

fn reduce(b: &mut Builder, op: ReduceOp, x: Value, axes: &[usize]) -> Result<Value> {
    let dims = b.dims(x);
    let (first, end) = (axes[0], axes[axes.len() - 1] + 1);
    let [outer, middle, inner] =
        [&dims[..first], &dims[first..end], &dims[end..]].map(|dims| dims.iter().product::<Size>());
    let adjacent = (first..end).all(|axis| axes.contains(&axis) || dims[axis] == 1);
    // Reducing the middle axes is pooling, which reads the rows in order where a transpose would not.
    if let Some(size) = middle.to_usize().filter(|size| (1..=LONGEST_POOLED_REDUCTION).contains(size))
        && adjacent
        && inner != 1
        && b.dtype(x) == DType::F32
    {
        let x = b.reshape(x, &[outer, middle, inner])?;
        return b.pool(
            op,
            x,
            &[WindowAxis { size, stride: 1, dilation: 1, low: Size::ZERO, high: Size::ZERO }],
        );
    }
    let rows = with_axes_last(b, x, axes)?;
    b.reduce(op, rows, &[1])
}

/// A box is reduced one axis after another.
fn pool_by_axis(b: &mut Builder, op: ReduceOp, mut x: Value, window: &[WindowAxis]) -> Result<Value> {
    let mut dims = b.dims(x);
    for (index, axis) in (1..).zip(window) {
        let lines =
            [&dims[..index], &dims[index..=index], &dims[index + 1..]].map(|dims| dims.iter().product());
        x = b.reshape(x, &lines)?;
        x = b.pool(op, x, std::slice::from_ref(axis))?;
        dims[index] = b.dims(x).remove(1);
    }
    Ok(x)
}

/// `x` as a matrix whose rows run over `axes`.
fn with_axes_last(b: &mut Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let dims = b.dims(x);
    let kept: Vec<_> = (0..dims.len()).filter(|axis| !axes.contains(axis)).collect();
    let moved = b.transpose(x, &[&kept, axes].concat())?;
    b.reshape(moved, &[&kept[..], axes].map(|axes| axes.iter().map(|&axis| &dims[axis]).product()))
}

fn conv(b: &mut Builder, x: Value, filter: Value, window: &[WindowAxis], groups: usize) -> Result<Value> {
    if let Some(interleaved) = phases::split(b, [x, filter], window, groups)? {
        return Ok(interleaved);
    }
    let (mut x, window) = absorb_pad(b, x, window).unwrap_or((x, window.to_vec()));
    let taps = b.dims(filter);
    let (depth, filters) = (&taps[window.len()], &taps[window.len() + 1]);
    // With each channel repeated for its filters, a channel multiplier is a plain depthwise convolution.
    if let Some(filters) = filters.to_usize().filter(|&filters| *depth == 1 && groups > 1 && filters > groups)
    {
        let mut dims = b.dims(x);
        let column: Dims = dims.iter().cloned().chain([Size::ONE]).collect();
        let spread: Dims = dims.iter().cloned().chain([Size::from(filters / groups)]).collect();
        dims[window.len() + 1] = filters.into();
        x = b.reshape(x, &column)?;
        x = b.broadcast(x, &spread)?;
        x = b.reshape(x, &dims)?;
        return b.conv(x, filter, &window, filters);
    }
    b.conv(x, filter, &window, groups)
}

/// If `x` is padded with zeros around its spatial axes: what was padded, and the window that does that itself.
fn absorb_pad(b: &Builder, x: Value, window: &[WindowAxis]) -> Option<(Value, Vec<WindowAxis>)> {
    let Instruction { prim: Prim::Pad(padding), operands, .. } = b.instruction(x) else { return None };
    let [images, spatial @ .., channels] = &padding[..] else { return None };
    let is_none = |padding: &Padding| padding.low == 0 && padding.high == 0;
    let fits = is_none(images) && is_none(channels) && padding.iter().all(|padding| padding.interior == 0);
    let widened = window.iter().zip(spatial).map(|(axis, padding)| WindowAxis {
        low: &axis.low + &padding.low,
        high: &axis.high + &padding.high,
        ..axis.clone()
    });
    (fits && is_zero(b, operands[1])).then(|| (operands[0], widened.collect()))
}

/// Whether zeros around `x` change nothing: in a sum, or in the maximum of some numbers that are not negative.
fn ignores_zeros(b: &Builder, op: ReduceOp, x: Value, window: &[WindowAxis]) -> bool {
    let rectified = match b.instruction(x) {
        Instruction { prim: Prim::Binary(BinaryOp::Max), operands, .. } => {
            operands.iter().any(|&bound| is_zero(b, bound))
        }
        _ => false,
    };
    let always_meets_input = window.iter().zip(&b.ty(x).dims[1..]).all(|(axis, size)| {
        let reach = axis.span() - 1;
        axis.dilation == 1
            && size.is_at_least(1)
            && reach.is_at_least(&axis.low)
            && reach.is_at_least(&axis.high)
    });
    op == ReduceOp::Sum || op == ReduceOp::Max && rectified && always_meets_input
}

fn is_zero(b: &Builder, value: Value) -> bool {
    match b.instruction(value) {
        Instruction { prim: Prim::Broadcast | Prim::Reshape, operands, .. } => is_zero(b, operands[0]),
        Instruction { prim: Prim::Constant(tensor), .. } => tensor
            .single()
            .and_then(|element| element.bytes().ok())
            .is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0)),
        _ => false,
    }
}
