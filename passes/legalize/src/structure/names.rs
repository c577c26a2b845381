//! Node names that the target refuses.

use regraft_pass::prelude::*;

use super::redirect;
use crate::blockers::Judge;
use crate::listing::listed;

/// Puts `_` in the place of each refused character, but not in a name that callers or a checkpoint know.
pub(super) fn rename_refused(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    let is_refused = |character: char| !judge.target.release().allows_in_names(character);
    let refused = cx.module().main.nodes().filter(|(_, node)| node.name.contains(is_refused));
    let refused: Vec<_> = refused.map(|(id, _)| id).collect();
    let mut renamed = Vec::new();
    cx.edit(None, |editor| {
        let mut stale = FxHashSet::default();
        for id in refused {
            let Some(old) = editor.graph().get(id).map(|node| node.name.clone()) else { continue };
            let name = old.replace(is_refused, "_");
            if let Some(change) = editor.rewrite(id, |patch| copy_as(patch, name))? {
                renamed.push(format!("`{old}` to `{}`", editor.graph()[change.added[0]].name));
                stale.insert(id);
            }
        }
        editor.retain(|id| !stale.contains(&id))
    })?;
    if !renamed.is_empty() {
        cx.notice(format!("renamed nodes, since {} refuses their names: {}", judge.target, listed(&renamed)));
    }
    Ok(())
}

fn copy_as(patch: &mut Patch<'_>, name: String) -> Outcome {
    let (root, node) = (patch.root(), patch.root_node());
    (!patch.graph().is_pinned(root)).or_skip("callers know it by its name")?;
    let names_state = is_variable(node) || node.attrs.get("use_node_name_sharing") == Some(&Attr::Bool(true));
    (!names_state).or_skip("its state goes by its name")?;
    patch.order_by_hand();
    // As it is, so that a custom op and what inference knew come along.
    let copy = patch.add(Node::new("NoOp", []));
    *patch.node_mut(copy) = node.clone().named(name);
    let results: Vec<_> =
        (0..node.results.len()).map(|port| (root.result(port), copy.result(port))).collect();
    redirect(patch, copy, &results);
    Ok(())
}
