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
    "ScatterMul" | "ScatterDiv" | "ScatterMin" | "ScatterMax" | "StridedSliceAssign" => PASSES_ON;
    "ScatterNdUpdate" | "ScatterNdAdd" | "ScatterNdSub" | "ScatterNdMin" | "ScatterNdMax" => PASSES_ON;
    "Placeholder" => OpSpec::OPAQUE.shapes(placeholder);
    "ReadVariableOp" => OpSpec::OPAQUE.shapes(|cx| Ok(vec![cx.held_shape(0)]));
    "ResourceGather" => OpSpec::OPAQUE.shapes(resource_gather);
    "_ReadVariablesOp" => OpSpec::OPAQUE.shapes(|cx| Ok((0..cx.operand_count()).map(|at| cx.held_shape(at)).collect()));
    "ResourceGatherNd" => OpSpec::OPAQUE.shapes(resource_gather_nd);
    "VariableShape" => OpSpec::OPAQUE.shapes(|cx| Ok(vec![Shape::new([cx.held_shape(0).rank().map(Into::into)])]));
    "IsVariableInitialized" | "VarIsInitializedOp" | "CountUpTo" | "ResourceCountUpTo" =>
        OpSpec::OPAQUE.shapes(super::scalar);
    "DynamicPartition" => OpSpec::OPAQUE.shapes(partitioned);
    "DynamicStitch" | "ParallelDynamicStitch" => OpSpec::OPAQUE.shapes(|cx| {
        let count = cx.operand_count() / 2;
        Ok((0..count).find_map(|at| some_rows(&cx.shape(count + at), &cx.shape(at))).into_iter().collect())
    });
    "Multinomial" => OpSpec::OPAQUE.shapes(super::stateless::multinomial_shape);
    "RandomGamma" | "RandomPoissonV2" => OpSpec::OPAQUE.shapes(|cx| {
        let (listed, parameters) = (listed_shape(cx, 0)?.remove(0), cx.shape(1));
        Ok(listed.dims().zip(parameters.dims()).map(|(a, b)| Shape::new([a, b].concat())).into_iter().collect())
    });
    "RngReadAndSkip" => OpSpec::OPAQUE.shapes(|_| Ok(vec![Shape::known(&[3])])).effects(Effects::WRITES);
    "RngSkip" => OpSpec::OPAQUE.effects(Effects::WRITES);
    "StatefulUniform" | "StatefulUniformInt" | "StatefulUniformFullInt" | "StatefulStandardNormalV2"
    | "StatefulTruncatedNormal" => OpSpec::OPAQUE.shapes(|cx| listed_shape(cx, 2)).effects(Effects::WRITES);
    "RandomUniform" | "RandomUniformInt" | "RandomStandardNormal" | "TruncatedNormal" =>
        OpSpec::OPAQUE.shapes(|cx| listed_shape(cx, 0));
    "RandomShuffle" => OpSpec::OPAQUE.shapes(super::same_shape);
}

/// Whether an empty shape means a scalar depends on the graph's version, which one node does not tell.
fn placeholder(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    Ok(Some(cx.attr::<Shape>("shape")?).filter(|shape| shape.rank() != Some(0)).into_iter().collect())
}

fn resource_gather(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (held, batch_dims) = (cx.held_shape(0), usize::try_from(cx.attr::<i64>("batch_dims")?).ok());
    let row = held.dims().zip(batch_dims).and_then(|(dims, batch_dims)| dims.get(batch_dims + 1..));
    Ok(cx
        .shape(1)
        .dims()
        .zip(row)
        .map(|(indices, row)| Shape::new([indices, row].concat()))
        .into_iter()
        .collect())
}

fn resource_gather_nd(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (held, indices) = (cx.held_shape(0), cx.shape(1));
    let shape = || {
        let (depth, batch) = indices.dims()?.split_last()?;
        Some(Shape::new([batch, held.dims()?.get(depth.as_ref()?.to_usize()?..)?].concat()))
    };
    Ok(shape().into_iter().collect())
}

/// An unknown number of the slices of `data` that each of `indices` stands for.
fn some_rows(data: &Shape, indices: &Shape) -> Option<Shape> {
    Some(Shape::new([&[None], data.dims()?.get(indices.rank()?..)?].concat()))
}

fn partitioned(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let count = cx.attr::<i64>("num_partitions")?.clamp(0, 1 << 20) as usize;
    Ok(vec![some_rows(&cx.shape(0), &cx.shape(1)).unwrap_or_default(); count])
}
