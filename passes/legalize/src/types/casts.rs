//! Builds changes of element type out of the casts that a target has.

use regraft_pass::prelude::*;

use super::classes::{self, Class};
use super::numbers::{cast_tensor, embeds, holds_tensor};
use crate::Target;
use crate::blockers::takes_types;

/// How many nodes are searched for the casts that a chain of movement began with.
const NEARBY: usize = 64;

/// The casts of a target, or all casts.
#[derive(Clone, Copy)]
pub(super) struct Casts(pub(super) Option<Target>);

impl Casts {
    /// Releases from before the attribute `Truncate` cast `bf16` only to and from `f32`, and cut where later
    /// ones round. Their kernel tables show neither.
    pub(super) fn has_early_bf16(self) -> bool {
        let cast = self.0.and_then(|target| target.release().signature("Cast"));
        cast.is_some_and(|cast| cast.attr_def("Truncate").is_none())
    }

    /// Whether one `Cast` does it.
    pub(super) fn has(self, from: DType, to: DType) -> bool {
        let is_number = |dtype: DType| super::numbers::whole_numbers(dtype).is_some();
        let is_missing = [(from, to), (to, from)].iter().any(|&(a, b)| a == DType::BF16 && b != DType::F32);
        let is_listed = |target: Target| {
            [from, to].iter().all(|&dtype| target.release().has_type(dtype))
                && takes_types(target, "Cast", &[("SrcT", from), ("DstT", to)].into_iter().collect())
        };
        is_number(from)
            && is_number(to)
            && self.0.is_none_or(is_listed)
            && !(is_missing && self.has_early_bf16())
    }

    /// A type through which two casts give what one would.
    pub(super) fn detour(self, from: DType, to: DType) -> Option<DType> {
        let is_exact = |via: DType| {
            embeds(from, via)
                // TensorFlow itself makes a 16-bit float from an `f32`.
                || via == DType::F32 && matches!(to, DType::F16 | DType::BF16)
                || [from, via, to].iter().all(|dtype| dtype.is_integer()) && via.byte_size() >= to.byte_size()
        };
        [DType::F32, DType::I32, DType::I64, DType::F64]
            .into_iter()
            .find(|&via| is_exact(via) && self.has(from, via) && self.has(via, to))
    }

    /// Whether one or two casts do it.
    pub(super) fn reaches(self, from: DType, to: DType) -> bool {
        self.has(from, to) || self.detour(from, to).is_some()
    }

    /// `value` as a `Cast` would give it, with as few new nodes as can be.
    pub(super) fn convert(self, patch: &mut ir::Patch<'_>, value: Value, to: DType) -> Value {
        if patch.ty(value).dtype == to {
            return value;
        }
        without_cast(patch, value, to)
            .or_else(|| existing_cast(patch, value, to))
            .unwrap_or_else(|| self.cast(patch, value, to))
    }

    /// New nodes that cast `value`.
    pub(super) fn cast(self, patch: &mut ir::Patch<'_>, mut value: Value, to: DType) -> Value {
        let from = patch.ty(value).dtype;
        if let Some(via) = self.detour(from, to).filter(|_| !self.has(from, to)) {
            value = patch.build(ops::Cast::new(value, via));
        }
        if self.would_cut(patch, value, to) {
            value = rounded_to_bf16(patch, value);
        }
        patch.build(ops::Cast::new(value, to))
    }

    /// Whether the target's cast of `value` would drop bits that it should round.
    pub(super) fn would_cut(self, patch: &ir::Patch<'_>, value: Value, to: DType) -> bool {
        (patch.ty(value).dtype, to) == (DType::F32, DType::BF16)
            && self.has_early_bf16()
            && !is_rounded_to_bf16(patch, value)
            && !is_within(patch, value, to)
    }
}

/// `value` in another type, if it has just come from there or is a constant.
pub(super) fn without_cast(patch: &mut ir::Patch<'_>, value: Value, to: DType) -> Option<Value> {
    let source = before_exact_cast(patch, value).filter(|&source| patch.ty(source).dtype == to);
    source.or_else(|| converted_constant(patch, value, to))
}

/// The operand of the cast that gives `value`, if the cast changes no element. A variable does not count,
/// since it could change after the cast.
pub(super) fn before_exact_cast(patch: &ir::Patch<'_>, value: Value) -> Option<Value> {
    let ops::Cast { x, to, .. } = patch.producer(value)?;
    (!patch.ty(x).is_ref && is_within(patch, x, to)).then_some(x)
}

/// Whether `dtype` holds every element of `value`, because nothing but movement lies between it and such values.
fn is_within(patch: &ir::Patch<'_>, value: Value, dtype: DType) -> bool {
    let mut pending = vec![value];
    for _ in 0..NEARBY {
        let Some(value) = pending.pop() else { return true };
        let (node, own) = (patch.node(value.node), patch.ty(value).dtype);
        if embeds(own, dtype) || patch.constant_value(value).is_some_and(|tensor| holds_tensor(dtype, tensor))
        {
            continue;
        }
        if patch.graph().is_fed(value) {
            return false;
        }
        if let Some(ops::Cast { x, .. }) = patch.producer(value) {
            let is_exact = embeds(patch.ty(x).dtype, own);
            pending.extend(is_exact.then_some(x));
            if is_exact {
                continue;
            }
        }
        match passed_operands(node, value.port as usize) {
            Some(operands) => pending.extend(operands),
            _ => return false,
        }
    }
    false
}

/// The operands that a result only takes its elements from, apart from zeros.
fn passed_operands(node: &Node, port: usize) -> Option<Vec<Value>> {
    let signature = ops::signature(&node.op)?;
    let def = signature.attr_def(signature.result_at(&node.attrs, port)?.0.type_attr()?)?;
    let class = classes::of_attr(signature, def, node.results[port].dtype)?;
    let picks = matches!(class, Class::Moves | Class::Equates)
        || matches!(signature.name, "Maximum" | "Minimum" | "Relu" | "MaxPool" | "ClipByValue");
    (picks && class != Class::Index).then(|| classes::operands_of(signature, node, def.name))
}

/// A copy of a constant in another type. Its users share it where no control edge places it.
fn converted_constant(patch: &mut ir::Patch<'_>, value: Value, to: DType) -> Option<Value> {
    let tensor = cast_tensor(patch.constant_value(value)?, to)?;
    let (graph, source) = (patch.graph(), patch.node(value.node));
    let name = if source.name.is_empty() { String::new() } else { format!("{}/{to}", source.name) };
    let is_copy = |&id: &NodeId| {
        let is_free = source.controls.is_empty() && graph[id].controls.is_empty();
        is_free && id != patch.root() && graph.constant(id.result(0)) == Some(&tensor)
    };
    let copy = graph.find(&name).filter(is_copy);
    let node = Node { controls: source.controls.clone(), ..Node::constant(tensor).named(name) };
    Some(copy.unwrap_or_else(|| patch.add(node)).result(0))
}

fn existing_cast(patch: &ir::Patch<'_>, value: Value, to: DType) -> Option<Value> {
    let (graph, root) = (patch.graph(), patch.root());
    graph.get(value.node).filter(|_| !patch.ty(value).is_ref && embeds(patch.ty(value).dtype, to))?;
    let is_twin = |&id: &NodeId| {
        let is_free = graph[id].controls.is_empty() && graph[id].device == graph[root].device;
        let is_cast = patch.producer::<ops::Cast>(id.result(0)).is_some_and(|cast| cast.to == to);
        id != root && is_free && is_cast && graph[id].attrs.get("SrcT") == Some(&patch.ty(value).dtype.into())
    };
    graph.users(value).take(NEARBY).find(is_twin).map(|id| id.result(0))
}

pub(super) fn bitcast(patch: &mut ir::Patch<'_>, value: Value, to: DType) -> Value {
    let node = patch.node(value.node);
    let is_undone =
        |&x: &Value| patch.ty(x).dtype == to && !patch.ty(x).is_ref && !patch.graph().is_fed(value);
    match node.operands.first().copied().filter(|_| node.op == "Bitcast").filter(is_undone) {
        Some(source) => source,
        None => patch.add(Node::new("Bitcast", [value]).with_attr("type", to)).result(0),
    }
}

/// An `f32` whose upper half is the nearest `bf16`, with ties to even: adding just under half a unit, and the
/// unit's own bit, carries exactly when it should.
fn rounded_to_bf16(patch: &mut ir::Patch<'_>, x: Value) -> Value {
    let bits = bitcast(patch, x, DType::I32);
    let mut with = |op: &str, value, number: i32| {
        let number = patch.constant(Tensor::scalar(number));
        patch.add(Node::new(op, [value, number])).result(0)
    };
    let unit = with("BitwiseAnd", bits, 0x1_0000);
    let is_odd = with("Minimum", unit, 1);
    let bias = with("Add", is_odd, 0x7fff);
    let carried = patch.add(Node::new("Add", [bits, bias])).result(0);
    let rounded = bitcast(patch, carried, DType::F32);
    let is_nan = patch.add(Node::new("IsNan", [x])).result(0);
    patch.add(Node::new("Select", [is_nan, x, rounded])).result(0)
}

fn is_rounded_to_bf16(patch: &ir::Patch<'_>, value: Value) -> bool {
    let node = patch.node(value.node);
    node.op == "Select"
        && node.operands.iter().map(|value| &patch.node(value.node).op).step_by(2).eq(["IsNan", "Bitcast"])
}
