//! What the text may leave out of a node. The printer learns that by doing what the parser will do.

use regraft_tensor::DType;

use crate::{Attr, Attrs, Diagnostic, Node, Operand, Result, Semantics, Type};

/// Fills in the attributes that the text left out, and the result types unless it has `stated` them.
/// Nothing that it wrote is changed.
pub(super) fn complete(
    semantics: &dyn Semantics,
    node: &mut Node,
    operands: &[Operand<'_>],
    stated: bool,
) -> Result<()> {
    if let Some(dtype) = node.literal().map(|tensor| tensor.dtype())
        && node.attrs.get("dtype").is_none()
    {
        node.attrs.insert("dtype", dtype);
    }
    // To `Semantics`, an unknown op without results looks like a misspelt one whose results are to be found.
    if stated && node.results.is_empty() && semantics.check(node, operands).is_ok() {
        return Ok(());
    }
    let written = node.clone();
    if stated {
        // Only what the text is sure to restore may sway the outcome.
        let types: Vec<_> = operands.iter().map(|operand| outline(operand.ty)).collect();
        let operands: Vec<_> = types.iter().map(|ty| Operand { ty, constant: None }).collect();
        semantics.complete(node, &operands)?;
    } else {
        semantics.complete(node, operands)?;
    }
    for (name, value) in written.attrs.iter() {
        if node.attrs.get(name) != Some(value) {
            node.attrs.insert(name.clone(), value.clone());
        }
    }
    if !stated {
        return semantics.check(node, operands);
    }
    let inferred = std::mem::replace(&mut node.results, written.results);
    semantics.check(node, operands)?;
    match inferred.iter().zip(&node.results).find(|(a, b)| !a.shape.is_compatible(&b.shape)) {
        Some((inferred, written)) => {
            let message = format!("`{}` gives {}, not {written}", node.op, outline(inferred));
            Err(Diagnostic::new(24, message).help("correct the type, or leave it out"))
        }
        None => Ok(()),
    }
}

fn outline(ty: &Type) -> Type {
    Type { is_ref: ty.is_ref, ..Type::new(ty.dtype, ty.shape.without_symbols()) }
}

/// The fewest attributes from which [`complete`] restores the node, or `None` if it would change or refuse it.
pub(super) fn essential_attrs(
    semantics: &dyn Semantics,
    node: &Node,
    operands: &[Operand<'_>],
) -> Option<Attrs> {
    let restores = |attrs: &Attrs| {
        let mut trial = Node { attrs: attrs.clone(), ..node.clone() };
        complete(semantics, &mut trial, operands, true).is_ok() && trial.attrs == node.attrs
    };
    let mut attrs = node.attrs.clone();
    attrs.retain(|name, value| !may_follow_from_operands(name, value));
    if restores(&attrs) {
        return Some(attrs);
    }
    if !restores(&node.attrs) {
        return None;
    }
    attrs = node.attrs.clone();
    // No op has more, and each trial copies all of the node's attributes.
    let candidates = node.attrs.iter().filter(|(name, value)| may_follow_from_operands(name, value)).take(16);
    for (name, value) in candidates {
        attrs.remove(name);
        if !restores(&attrs) {
            attrs.insert(name.clone(), value.clone());
        }
    }
    Some(attrs)
}

/// Types, and counts such as `N`.
fn may_follow_from_operands(name: &str, value: &Attr) -> bool {
    match value {
        Attr::Type(_) => true,
        Attr::List(items) => items.first().is_some_and(|item| item.to::<DType>().is_some()),
        Attr::Int(_) => name.starts_with(|c: char| c.is_ascii_uppercase()),
        _ => false,
    }
}

/// The node that `%name: type` stands for at this position between a graph's parentheses.
pub(super) fn argument(ty: Type, position: usize, in_function: bool) -> Node {
    if in_function {
        let node = Node::new(Node::ARGUMENT, []).with_attr("T", ty.dtype).with_attr("index", position as i64);
        return node.with_results([ty]);
    }
    let node = Node::new("Placeholder", []).with_attr("dtype", ty.dtype);
    match ty.shape.rank() {
        Some(_) => node.with_attr("shape", ty.shape.without_symbols()),
        None => node,
    }
    .with_results([ty])
}
