//! Calls, `If`, `Case` and `While` that the target lacks, or that carry lists which it lacks.

use regraft_pass::prelude::*;

use super::{graph_of, is_blocked, library, lists, reachable};
use crate::blockers::Judge;

pub(super) fn is_needed(module: &Module, judge: Judge) -> bool {
    reachable(module)
        .iter()
        .map(|function| graph_of(module, function.as_ref()))
        .any(|graph| !missing_ops(graph, judge).is_empty() || lists::has_foreign(graph, judge))
}

#[derive(PartialEq)]
pub(super) enum Extent {
    /// What the target lacks, and what must go with that.
    Missing,
    All,
}

/// Inlines calls, lowers control flow, and then lowers the lists that this brings into one graph.
pub(super) fn run(cx: &mut Context<'_>, judge: Judge, extent: Extent) -> Result<()> {
    let module = cx.module();
    let functions = reachable(module);
    let graphs = || functions.iter().map(|function| graph_of(module, function.as_ref()));
    let has_lists = graphs().any(|graph| lists::has_foreign(graph, judge));
    // Old releases run Switch and Merge in a function badly, so the functions around them go too.
    let takes_all = extent == Extent::All
        || has_lists
        || graphs().any(|graph| graph.is_body() && !missing_ops(graph, judge).is_empty());
    let missing = missing_ops(&module.main, judge);
    let names = |graph: &Graph| graph.nodes().map(|(_, node)| node.name.clone()).collect::<FxHashSet<_>>();
    let originals: FxHashMap<_, _> = functions.iter().cloned().zip(graphs().map(names)).collect();

    regraft_flow::flatten(cx, &|node| takes_all || missing.contains(&node.op))?;
    library::drop_uncalled(cx);
    let functions = reachable(cx.module());
    let prune_all = |cx: &mut Context<'_>| {
        functions.iter().try_for_each(|name| cx.edit(name.as_ref(), |editor| prune(editor, &originals[name])))
    };
    prune_all(cx)?;
    if has_lists {
        cx.infer_types()?;
        functions.iter().try_for_each(|name| cx.edit(name.as_ref(), |editor| lists::lower(editor, judge)))?;
        prune_all(cx)?;
    }
    Ok(())
}

fn missing_ops(graph: &Graph, judge: Judge) -> FxHashSet<Name> {
    let missing =
        graph.nodes().filter(|&(id, node)| regraft_flow::can_flatten(node) && is_blocked(judge, graph, id));
    missing.map(|(_, node)| node.op.clone()).collect()
}

/// Removes the new nodes that nothing needs, such as a loop's state that is there only for gradients.
fn prune(editor: &mut Editor<'_>, originals: &FxHashSet<Name>) -> Result<()> {
    let graph = editor.graph();
    let stays = |node: &Node| originals.contains(&node.name) || graph.is_body() && has_effect(node);
    let staying = graph.nodes().filter(|(_, node)| stays(node)).map(|(id, _)| id);
    let needed = graph.needed_by(graph.interface().nodes().chain(staying));
    editor.retain(|id| needed[id.index()])
}
