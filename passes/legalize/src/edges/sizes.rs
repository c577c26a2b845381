//! Spares a kernel the shapes that it cannot handle: empty tensors, and one number in the wrong rank.

use regraft_pass::prelude::*;

use crate::{Cause, Condition, has_named_later_result};

pub(super) fn mend(patch: &mut Patch<'_>, causes: &[Cause]) -> Outcome {
    let limits =
        causes.iter().filter_map(|cause| if let Cause::Fails(_, limit) = cause { Some(limit) } else { None });
    for condition in limits.flat_map(|limit| &limit.conditions) {
        match *condition {
            Condition::Empty(_) => return spell_out(patch),
            Condition::RankBelow(input, 1) if condition.is_about_one_number() => {
                return reshape(patch, input, &[-1]);
            }
            Condition::RankAbove(input, 0) if condition.is_about_one_number() => {
                return reshape(patch, input, &[]);
            }
            _ => {}
        }
    }
    Ok(())
}

fn reshape(patch: &mut Patch<'_>, input: &str, dims: &[i32]) -> Outcome {
    let (root, node) = (patch.root(), patch.root_node());
    let is_meant = |&at: &usize| {
        ops::signature(&node.op)
            .and_then(|signature| signature.operand_at(&node.attrs, at))
            .is_some_and(|(arg, _)| arg.name == input)
    };
    let at = (0..node.operands.len()).find(is_meant).or_skip("the node is malformed")?;
    let shape = patch.constant(Tensor::vector(dims));
    let reshaped = patch.build(ops::Reshape { tensor: node.operands[at], shape });
    patch.node_mut(root).operands[at] = reshaped;
    Ok(())
}

/// Puts in the sizes that inference has worked out.
fn spell_out(patch: &mut Patch<'_>) -> Outcome {
    let (root, node) = (patch.root(), patch.root_node());
    let dims = node.results.iter().map(|ty| ty.shape.to_known()).collect::<Option<Vec<_>>>();
    let dims = dims.or_skip("the sizes of its results are not known")?;
    if let Some(split) = ops::SplitV::from_node(node) {
        let axis = patch.known_value(split.split_dim).and_then(|axis| axis.to_i64s().ok()?.pop());
        let axis = axis.or_skip("its axis is not known")?;
        let size =
            |dims: &Vec<usize>| Some(*dims.get(axis.checked_rem_euclid(dims.len() as i64)? as usize)? as i64);
        let sizes = dims.iter().map(size).collect::<Option<Vec<_>>>().or_skip("it splits a scalar")?;
        let sizes = Tensor::from_i64s(patch.ty(split.size_splits).dtype, &[sizes.len()], &sizes);
        let size_splits = patch.constant(sizes.or_skip("its sizes are not integers")?);
        return patch.replace_with(ops::SplitV { size_splits, ..split });
    }
    (is_pure(patch.graph(), root) && dims.iter().all(|dims| dims.contains(&0)))
        .or_skip("its result is not empty")?;
    (!has_named_later_result(patch)).or_skip("callers name one of its later results")?;
    let mut values = Vec::new();
    for (ty, dims) in node.results.iter().zip(dims) {
        values.push(patch.constant(Tensor::zeros(ty.dtype, &dims).or_skip("its result is a handle")?));
    }
    patch.replace(values);
    Ok(())
}
