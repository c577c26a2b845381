//! The result types of one node, from what is known of its operands.

use std::sync::Arc;

use regraft_ir::{Diagnostic, Node, Operand, Type};
use regraft_prim::{Builder, Folding};
use regraft_tensor::{Dim, Shape, Size};
use smallvec::SmallVec;

use crate::lowering::is_named;
use crate::spec::spec;
use crate::{LowerError, Lowering};

/// A heavier size is forgotten, so that a chain of nodes cannot make sizes grow without end.
const MAX_WEIGHT: usize = 48;

const MAX_LOWERED_RESULTS: usize = 1 << 14;

pub(crate) type Types = SmallVec<[Type; 1]>;

/// The types of a node's results with all forgotten but their element types.
pub(super) fn blank(node: &Node) -> Types {
    node.results.iter().map(|ty| Type { is_ref: ty.is_ref, ..Type::of(ty.dtype) }).collect()
}

/// Says of `result` all that `source` says, but for its element type.
pub(super) fn inherit(result: &mut Type, source: &Type) {
    *result = Type { dtype: result.dtype, is_ref: result.is_ref, ..source.clone() };
}

/// What holds for a value that has either type.
pub(super) fn join(a: &Type, b: &Type) -> Type {
    Type {
        shape: a.shape.join(&b.shape),
        held: a.held.clone().filter(|_| a.held == b.held),
        elements: None,
        ..a.clone()
    }
}

/// `None` if the op has no rule. A node that its rule rejects has results of unknown shape.
pub(crate) fn result_types(node: &Node, operands: &[Operand<'_>], builder: &mut Builder) -> Option<Types> {
    let Some(spec) = spec(&node.op) else { return super::containers::result_types(node, operands) };
    let mut results = blank(node);
    if node.is_switch() || node.is_merge() {
        let live = if node.is_switch() { operands.get(..1)? } else { operands };
        let passed = live.iter().map(|operand| operand.ty.clone()).reduce(|a, b| join(&a, &b))?;
        results.iter_mut().for_each(|result| inherit(result, &passed));
        if let (true, Some(position)) = (node.is_merge(), results.get_mut(1)) {
            *position = Type::new(position.dtype, Shape::scalar());
        }
        return Some(results);
    }
    if spec.forwards {
        results.iter_mut().zip(operands).for_each(|(result, operand)| inherit(result, operand.ty));
        return Some(results);
    }
    builder.clear();
    let mut cx = Lowering::over_types(node, operands, builder);
    // A few bytes can ask for a million results, and each would be lowered.
    match spec.lower.filter(|_| results.len() <= MAX_LOWERED_RESULTS).map(|lower| lower.apply(&mut cx)) {
        Some(Ok(values)) => {
            for (result, value) in results.iter_mut().zip(values) {
                result.shape = Shape::new(cx.ty(value).dims.iter().map(kept));
                let elements = cx.elements(value).filter(|_| cx.dtype(value) == result.dtype);
                let elements =
                    elements.map(|all| all.iter().map(|one| kept(one.as_ref()?)).collect::<Arc<[_]>>());
                result.elements = elements.filter(|all| all.iter().any(Option::is_some));
            }
        }
        Some(Err(LowerError::Invalid(error))) => {
            tracing::debug!(node = %node.name, "no shape is inferred: {}", error.message());
        }
        _ => {
            let shapes = spec.shapes.and_then(|rule| rule(&mut cx).ok()).unwrap_or_default();
            for (result, shape) in results.iter_mut().zip(shapes) {
                let dims = shape.dims().map(|dims| dims.iter().map(|dim| kept(dim.as_ref()?)));
                result.shape = dims.map_or(Shape::UNKNOWN, Shape::new);
            }
        }
    }
    Some(results)
}

/// Why a node would fail on operands of these types, if its shape rule can tell.
pub fn objection(node: &Node, operands: &[Operand<'_>]) -> Option<Diagnostic> {
    let mut builder = Builder::new(Folding::Small);
    match spec(&node.op)?.lower?.apply(&mut Lowering::over_types(node, operands, &mut builder)) {
        Err(LowerError::Invalid(error)) => Some(error),
        _ => None,
    }
}

fn kept(size: &Size) -> Dim {
    (size.weight() <= MAX_WEIGHT && is_named(size)).then(|| size.clone())
}
