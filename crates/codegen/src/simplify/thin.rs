//! Computes only what a strided consumer reads.
//!
//! Walking backward, a value is *thinned* if all its users take the same every n-th element of it. Elementwise work
//! passes that on to its operands, and a window takes it into its stride.

use regraft_prim::{Builder, Folding, Instruction, Prim, Program, Result, SliceAxis, Value, WindowAxis};
use regraft_tensor::{DType, Size};

/// For each axis, the distance between the elements that are needed, from the first on.
type Steps = Vec<usize>;

/// Strides stay far below what a window may have.
const LONGEST_STEP: usize = 1 << 10;

/// `None` if nothing can be left out.
pub(super) fn thin(program: &Program) -> Result<Option<Program>> {
    let steps = thinnings(program);
    let saves = |(value, instruction): (Value, &Instruction)| {
        is_thinned(&steps[value.index()]) && instruction.prim != Prim::Broadcast
    };
    if !program.instructions().any(saves) {
        return Ok(None);
    }
    let (mut b, mut values) = (Builder::new(Folding::Compact), Vec::<Value>::new());
    for (value, instruction) in program.instructions() {
        b.set_origin(instruction.origin);
        let (own, mut operands) = (&steps[value.index()], Vec::new());
        let (prim, wanted) = restated(program, instruction, own);
        for (operand, wanted) in instruction.operands.iter().zip(wanted) {
            let is_ready = steps[operand.index()] == wanted;
            let operand = values[operand.index()];
            operands.push(if is_ready { operand } else { sampled(&mut b, operand, &wanted)? });
        }
        let mut instruction = instruction.clone();
        instruction.ty.dims.iter_mut().zip(own).for_each(|(size, &step)| *size = size.ceil_div(step));
        values.push(match prim {
            Some(prim) => b.copy(&Instruction { prim, ..instruction }, &operands)?,
            None => operands[0],
        });
    }
    Ok(Some(b.finish(&program.results().iter().map(|result| values[result.index()]).collect::<Vec<_>>())))
}

/// By value, how it is computed.
fn thinnings(program: &Program) -> Vec<Steps> {
    let whole = |value: Value| vec![1; program[value].ty.dims.len()];
    let mut steps: Vec<Option<Steps>> = vec![None; program.instructions().len()];
    program.results().iter().for_each(|&result| steps[result.index()] = Some(whole(result)));
    for (value, instruction) in program.instructions().rev() {
        let own = steps[value.index()]
            .take()
            .filter(|own| can_thin(instruction, own))
            .unwrap_or_else(|| whole(value));
        for (&operand, wanted) in instruction.operands.iter().zip(restated(program, instruction, &own).1) {
            let agree = steps[operand.index()].as_ref().is_none_or(|earlier| *earlier == wanted);
            steps[operand.index()] = Some(if agree { wanted } else { whole(operand) });
        }
        steps[value.index()] = Some(own);
    }
    steps.into_iter().flatten().collect()
}

fn is_thinned(steps: &[usize]) -> bool {
    steps.iter().any(|&step| step > 1)
}

/// Only floats, since integer arithmetic can fail on an element that nothing reads.
fn can_thin(instruction: &Instruction, steps: &[usize]) -> bool {
    let fits = match &instruction.prim {
        Prim::Unary(_) | Prim::Binary(_) | Prim::Broadcast => true,
        Prim::Conv { window, .. } | Prim::Pool(_, window) => {
            steps[0] == 1
                && steps[steps.len() - 1] == 1
                && window.iter().all(|axis| axis.stride <= LONGEST_STEP)
        }
        _ => false,
    };
    fits && instruction.ty.dtype == DType::F32 && steps.iter().all(|&step| step <= LONGEST_STEP)
}

/// The primitive that gives an instruction's result thinned by `own`, and how it wants each operand.
/// There is none if the operand is then the result.
fn restated(program: &Program, instruction: &Instruction, own: &[usize]) -> (Option<Prim>, Vec<Steps>) {
    let dims = |operand: usize| &program[instruction.operands[operand]].ty.dims;
    let mut wanted: Vec<Steps> =
        (0..instruction.operands.len()).map(|operand| vec![1; dims(operand).len()]).collect();
    let mut prim = instruction.prim.clone();
    match &mut prim {
        Prim::Unary(_) | Prim::Binary(_) => wanted.fill(own.to_vec()),
        Prim::Broadcast => {
            wanted[0] =
                dims(0).iter().zip(own).map(|(size, &step)| if *size == 1 { 1 } else { step }).collect();
        }
        Prim::Conv { window, .. } | Prim::Pool(_, window) => {
            for (index, axis) in (1..).zip(window) {
                axis.stride *= own[index];
                if matches!(axis, WindowAxis { size: 1, low, high, .. } if *low == 0 && *high == 0) {
                    wanted[0][index] = std::mem::replace(&mut axis.stride, 1);
                }
            }
        }
        Prim::Slice(slices) => {
            let step = |((slice, from), to): ((&SliceAxis, &Size), &Size)| {
                usize::try_from(slice.step)
                    .ok()
                    .filter(|&step| slice.start == 0 && from.ceil_div(step) == *to)
            };
            if let Some(steps) = slices.iter().zip(dims(0)).zip(&instruction.ty.dims).map(step).collect() {
                return (None, vec![steps]);
            }
        }
        _ => {}
    }
    (Some(prim), wanted)
}

fn sampled(b: &mut Builder, x: Value, steps: &[usize]) -> Result<Value> {
    let slices: Vec<_> =
        steps.iter().map(|&step| SliceAxis { start: Size::ZERO, step: step as i64 }).collect();
    let dims: Vec<_> = b.dims(x).iter().zip(steps).map(|(size, &step)| size.ceil_div(step)).collect();
    b.slice(x, &slices, &dims)
}
