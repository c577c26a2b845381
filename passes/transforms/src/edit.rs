//! Edits that several of the passes make.

use regraft_pass::prelude::*;

use crate::code;

/// Two options that make sense only together.
pub(crate) fn old_and_new<'a>(
    old: &'a Option<String>,
    new: &'a Option<String>,
) -> Result<Option<[&'a str; 2]>> {
    match (old.as_deref(), new.as_deref()) {
        (None, None) => Ok(None),
        (Some(old), Some(new)) if !new.is_empty() => Ok(Some([old, new]).filter(|_| old != new)),
        _ => {
            Err(Diagnostic::new(code::INCOMPLETE, "renaming takes two names")
                .help("give both `from` and `to`"))
        }
    }
}

/// Tries `edit` once on each node whose op is wanted, and tells whether any changed.
pub(crate) fn each_node(
    cx: &mut Context<'_>,
    is_wanted: impl Fn(&str) -> bool,
    edit: impl Fn(&mut Patch<'_>) -> Outcome,
) -> Result<bool> {
    let mut has_changed = false;
    cx.edit_all(|editor| {
        let ids: Vec<_> = editor.graph().nodes_of(|op| op != Node::ARGUMENT && is_wanted(op)).collect();
        for id in ids {
            has_changed |= editor.graph().get(id).is_some() && editor.rewrite(id, &edit)?.is_some();
        }
        Ok(())
    })?;
    Ok(has_changed)
}

/// Gives the root another op or other attributes. The node may then not fit its op until a later pass has made its
/// edit too; the verifier refuses a model in which it still does not.
pub(crate) fn restate(mut node: Node, patch: &mut Patch<'_>) -> Outcome {
    let (graph, root) = (patch.graph(), patch.root());
    let is_stated = |(name, _): &(&Name, &Attr)| !name.starts_with('_');
    let is_same = node.op == graph[root].op
        && node.attrs.iter().filter(is_stated).eq(graph[root].attrs.iter().filter(is_stated));
    let signature = ops::signature(&node.op).filter(|_| !is_same);
    if let Some(results) = signature.and_then(|op| op.result_types(&node.attrs).ok()) {
        if results.len() != node.results.len() {
            node.attrs.remove("_output_shapes");
        }
        node.results =
            results.into_iter().map(|(dtype, is_ref)| Type { is_ref, ..Type::of(dtype) }).collect();
    }
    for (port, old) in
        graph[root].results.iter().enumerate().filter(|&(port, _)| graph.is_used(root.result(port)))
    {
        let fits = |new: &Type| old.dtype == new.dtype || [old.dtype, new.dtype].contains(&DType::Unknown);
        if !node.results.get(port).is_some_and(fits) {
            let message =
                format!("as a `{}`, `{}` would not give the {old} that its users take", node.op, node.name);
            return Err(Diagnostic::new(code::CANNOT_RENAME, message)
                .help("choose an op with the same results")
                .into());
        }
    }
    let operands: Vec<_> = node.operands.iter().map(|&value| graph.operand(value)).collect();
    patch.order_by_hand();
    if ir::Semantics::check(&ops::TensorFlow, &node, &operands).is_ok() {
        *patch.node_mut(root) = node;
        return Ok(());
    }
    let shared = node.results.len().min(graph[root].results.len());
    let stand_in = patch.add(Node::new("NoOp", []));
    *patch.node_mut(stand_in) = node;
    patch.replace((0..shared).map(|port| stand_in.result(port)));
    Ok(())
}

/// Whether a node would mean something else without this attribute.
pub(crate) fn matters(node: &Node, attribute: &str) -> bool {
    let is_idle = |op: &ops::Signature| {
        op.attr_def(attribute).is_none() || op.default(attribute) == node.attrs.get(attribute)
    };
    !attribute.starts_with('_') && !ops::signature(&node.op).is_some_and(is_idle)
}

/// Makes `users` take `new` in place of `old`.
pub(crate) fn redirect(editor: &mut Editor<'_>, users: Vec<NodeId>, old: Value, new: Value) -> Result<()> {
    for user in users {
        editor.rewrite(user, |patch| {
            if patch.root_node().operands.contains(&old) {
                patch.order_by_hand();
                let operands = patch.node_mut(user).operands.iter_mut();
                operands.filter(|operand| **operand == old).for_each(|operand| *operand = new);
            }
            Ok(())
        })?;
    }
    Ok(())
}
