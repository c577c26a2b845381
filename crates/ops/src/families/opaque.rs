//! Shape rules for ops that have no lowering: control flow, variables and random numbers.

use regraft_tensor::Shape;

use super::shape::listed_shape;
use crate::{Effects, Lowered, Lowering, OpSpec, register_ops};

const PASSES_ON: OpSpec = OpSpec::OPAQUE.forwards();

register_ops! {
    "Switch" | "RefSwitch" | "_SwitchN" | "Merge" | "RefMerge" | "_XlaMerge" => PASSES_ON.effects(Effects::NONE);
    "Enter" | "RefEnter" | "Exit" | "RefExit" | "NextIteration" | "RefNextIteration" | "LoopCond" => PASSES_ON;
    "RefIdentity" | "Print" | "DestroyTemporaryVariable" => PASSES_ON;
    "Assign" | "AssignAdd" | "AssignSub" | "ScatterUpdate" | "ScatterAdd" | "ScatterSub" => PASSES_ON;
    "Placeholder" => OpSpec::OPAQUE.shapes(placeholder);
    "ReadVariableOp" => OpSpec::OPAQUE.shapes(|cx| Ok(vec![cx.held_shape(0)]));
    "ResourceGather" => OpSpec::OPAQUE.shapes(resource_gather);
    "IsVariableInitialized" | "VarIsInitializedOp" => OpSpec::OPAQUE.shapes(super::scalar);
    "RandomUniform" | "RandomUniformInt" | "RandomStandardNormal" | "TruncatedNormal" =>
        OpSpec::OPAQUE.shapes(|cx| listed_shape(cx, 0));
    "RandomShuffle" => OpSpec::OPAQUE.shapes(super::same_shape);
}

/// Whether an empty shape means a scalar depends on the graph's version, which one node does not tell.
fn placeholder(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(Some(cx.attr::<Shape>("shape")?).filter(|shape| shape.rank() != Some(0)).into_iter().collect())
}

fn resource_gather(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(match (cx.attr::<i64>("batch_dims")?, cx.held_shape(0).dims(), cx.shape(1).dims()) {
        (0, Some([_, row @ ..]), Some(indices)) => vec![Shape::new(indices.iter().chain(row).cloned())],
        _ => Vec::new(),
    })
}
