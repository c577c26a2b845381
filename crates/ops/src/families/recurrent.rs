//! Recurrent cells as single ops.

use regraft_ir::Node;
use regraft_prim::{Builder, Folding, Padding, UnaryOp, Value};
use regraft_tensor::{Shape, Size, Tensor};

use super::checked::sizes;
use super::formula::of;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "GRUBlockCell" => OpSpec::many(gru_cell);
    "LSTMBlockCell" => OpSpec::many(lstm_cell);
    "BlockLSTM" | "BlockLSTMV2" => OpSpec::computed(lstm_sequence).shapes(sequence_shapes);
}

/// An operand that must have this shape.
fn shaped(cx: &mut Lowering<'_>, index: usize, dims: &[Size]) -> Lowered<Value> {
    let x = cx.ranked(index, dims.len())?;
    for (size, expected) in cx.dims(x).iter().zip(dims) {
        cx.unify(size, expected, |b| format!("{} should have the shape {dims:?}", b.ty(x)))?;
    }
    Ok(cx.reshape(x, dims)?)
}

/// The first operand, and the shape of a state, which the second has.
fn input(cx: &mut Lowering<'_>) -> Lowered<(Value, [Size; 2])> {
    let (x, state) = (cx.ranked(0, 2)?, cx.ranked(1, 2)?);
    Ok((x, [cx.dims(x).remove(0), cx.dims(state).remove(1)]))
}

/// `[x, h] · weights + bias`, of the operands at these positions, cut into `N` gates.
fn gates<const N: usize>(
    cx: &mut Lowering<'_>,
    [x, h]: [Value; 2],
    weights: usize,
    bias: usize,
) -> Lowered<[Value; N]> {
    let (joined, cells) = (cx.concat(&[x, h], 1)?, cx.dims(h).remove(1));
    let shape = [cx.dims(joined).remove(1), &cells * N];
    let (weights, bias) = (shaped(cx, weights, &shape)?, shaped(cx, bias, &shape[1..])?);
    let all = (of(cx.matmul(joined, weights)?) + bias).build(cx)?;
    let mut gates = [all; N];
    for (index, gate) in gates.iter_mut().enumerate() {
        *gate = cx.slice_axis(all, 1, &cells * index, cells.clone(), 1)?;
    }
    Ok(gates)
}

fn gru_cell(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, state) = input(cx)?;
    let h = shaped(cx, 1, &state)?;
    let [reset, update] = gates(cx, [x, h], 2, 4)?;
    let (reset, update) = (cx.unary(UnaryOp::Sigmoid, reset)?, cx.unary(UnaryOp::Sigmoid, update)?);
    let kept = cx.mul(h, reset)?;
    let [candidate] = gates(cx, [x, kept], 3, 5)?;
    let candidate = cx.unary(UnaryOp::Tanh, candidate)?;
    Ok(vec![reset, update, candidate, (of(update) * (of(h) - candidate) + candidate).build(cx)?])
}

fn lstm_cell(cx: &mut Lowering<'_>) -> Lowered<Vec<Value>> {
    let (x, state) = input(cx)?;
    cx.at_least(&state.iter().product(), 1, || "the state must not be empty".into())?;
    let (old, h) = (shaped(cx, 1, &state)?, shaped(cx, 2, &state)?);
    let [input, mut candidate, mut forget, output] = gates(cx, [x, h], 3, 7)?;
    if cx.op() == "BlockLSTMV2" {
        std::mem::swap(&mut candidate, &mut forget);
    }
    let forget = (of(forget) + f64::from(cx.attr_or("forget_bias", 0f32)?)).build(cx)?;
    let gate = |cx: &mut Lowering<'_>, sum: Value, peephole: usize, cell: Value| {
        let sum = match cx.attr("use_peephole")? {
            true => of(sum) + of(cell) * shaped(cx, peephole, &state[1..])?,
            false => of(sum),
        };
        sum.unary(UnaryOp::Sigmoid).build(cx)
    };
    let (input, forget) = (gate(cx, input, 4, old)?, gate(cx, forget, 5, old)?);
    let (candidate, clip) = (cx.unary(UnaryOp::Tanh, candidate)?, f64::from(cx.attr::<f32>("cell_clip")?));
    let cell = of(input) * candidate + of(forget) * old;
    let cell = if clip > 0.0 { cell.min(clip).max(-clip) } else { cell }.build(cx)?;
    let (output, squashed) = (gate(cx, output, 6, cell)?, cx.unary(UnaryOp::Tanh, cell)?);
    Ok(vec![input, cell, forget, output, candidate, squashed, cx.mul(output, squashed)?])
}

fn sequence_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (x, state) = (cx.shape(1), cx.shape(2));
    Ok(vec![Shape::new([x.size(0), x.size(1), state.size(1)].map(Option::<&Size>::cloned)); 7])
}

/// Runs the cell for the first `seq_len_max` steps. The later ones give zeros.
fn lstm_sequence(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([], [steps, batch, _]) = (sizes(&operands[0], "`seq_len_max`")?, sizes(&operands[1], "the input")?);
    let ([_, cells], length) = (sizes(&operands[2], "the state")?, operands[0].to_i64s()?[0]);
    ensure!((0..=steps as i64).contains(&length), "`seq_len_max` is {length}, but there are {steps} steps");
    if length == 0 || batch * cells == 0 {
        return Ok(vec![Tensor::zeros(operands[1].dtype(), &[steps, batch, cells])?; 7]);
    }
    let mut builder = Builder::new(Folding::All);
    let mut values: Vec<_> = operands[1..].iter().map(|tensor| builder.constant(tensor.clone())).collect();
    let (sequence, mut history) = (values[0], Vec::new());
    for step in 0..length {
        let x = builder.slice_axis(sequence, 0, step.into(), Size::ONE, 1)?;
        values[0] = builder.reshape(x, &builder.dims(x)[1..])?;
        let results = lstm_cell(&mut Lowering::over_values(node, &values, &mut builder))?;
        (values[1], values[2]) = (results[1], results[6]);
        history.push(results);
    }
    let padding =
        [steps as i64 - length, 0, 0].map(|high| Padding { low: Size::ZERO, high: high.into(), interior: 0 });
    let zero = builder.scalar(operands[1].dtype(), 0.0)?;
    let stacked = |port: usize| {
        let all = builder.concat(&history.iter().map(|results| results[port]).collect::<Vec<_>>(), 0)?;
        let all = builder.reshape(all, &[length.into(), batch.into(), cells.into()])?;
        let all = builder.pad(all, zero, &padding)?;
        builder
            .constant_value(all)
            .cloned()
            .ok_or_else(|| LowerError::invalid("a result has too many elements"))
    };
    (0..7).map(stacked).collect()
}
