//! Walks a module for the passes that put functions' bodies in place of the nodes that run them.

use std::collections::BTreeSet;

use regraft_pass::prelude::*;

use crate::site::{Site, Surroundings};

/// Functions that each call the next twice would otherwise fill the memory.
const MAX_ADDED_NODES: usize = 4_000_000;

/// Which of a node's functions an expansion copies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Copies {
    /// So the result's size is known, and a refusal need not wait for it.
    All,
    Some,
}

/// Tries `expand` on each node that `is_candidate`, and on those that this brings in, in the main graph and in
/// the functions that it still reaches afterwards.
pub(crate) fn expand_all(
    cx: &mut Context<'_>,
    copies: Copies,
    is_candidate: &dyn Fn(&Module, &Node) -> bool,
    expand: &dyn Fn(&mut Site<'_, '_>) -> Outcome,
) -> Result<()> {
    let recursive = recursive_functions(cx.module());
    let (mut pending, mut seen, mut budget) = (vec![None], FxHashSet::default(), MAX_ADDED_NODES);
    let module = cx.module();
    let sizes = (copies == Copies::All).then(|| {
        let is_copied = |node: &Node| module.callees(node).iter().all(|&name| !recursive.contains(name));
        ir::Expansions::new(module, |node| is_candidate(module, node) && is_copied(node))
    });
    while let Some(function) = pending.pop() {
        cx.edit(function.as_ref(), |editor| {
            // Each round takes one level of nesting.
            let mut first_untried = 0;
            loop {
                let (graph, module) = (editor.graph(), editor.module());
                let is_root = |id: NodeId| {
                    let node = &graph[id];
                    id.index() >= first_untried && is_candidate(module, node)
                };
                if !graph.nodes().any(|(id, _)| is_root(id)) {
                    return Ok(());
                }
                let order = graph.topological_order()?;
                let mut surroundings = Surroundings::of(graph, module, &order);
                // Users go first, so that a root's inputs are still the nodes that were analysed.
                let roots: Vec<_> = order.into_iter().rev().filter(|&id| is_root(id)).collect();
                first_untried = graph.id_bound();
                for root in roots {
                    let Some(node) = editor.graph().get(root) else { continue };
                    let foreseen = sizes.as_ref().map(|sizes| sizes.of_node(editor.module(), node).nodes);
                    let stage =
                        |patch: &mut Patch<'_>| expand(&mut Site::new(patch, &mut surroundings, &recursive));
                    let added = editor.rewrite(root, stage)?.map_or(0, |change| change.added.len());
                    if added > 0 && foreseen > Some(budget) {
                        return Err(too_large());
                    }
                    budget = budget.checked_sub(added).ok_or_else(too_large)?;
                }
            }
        })?;
        let module = cx.module();
        let graph = function.map_or(&module.main, |name| &module.functions[&name].body);
        let fresh = callees(module, graph).into_iter().filter(|&name| seen.insert(name.clone()));
        pending.extend(fresh.cloned().map(Some));
    }
    Ok(())
}

fn too_large() -> Diagnostic {
    Diagnostic::new(440, format!("copying the functions' bodies would add more than {MAX_ADDED_NODES} nodes"))
        .help("leave this pass out, or give it a scope")
}

fn callees<'a>(module: &Module, graph: &'a Graph) -> BTreeSet<&'a Name> {
    graph.nodes().flat_map(|(_, node)| module.callees(node)).collect()
}

/// The functions that lie on a cycle of calls, or between two.
fn recursive_functions(module: &Module) -> FxHashSet<Name> {
    let calls = module.functions.iter().flat_map(|(caller, function)| {
        callees(module, &function.body).into_iter().map(move |callee| (caller, callee))
    });
    let reversed = without_sources(calls.collect()).into_iter().map(|(caller, callee)| (callee, caller));
    without_sources(reversed.collect()).into_iter().map(|(name, _)| name.clone()).collect()
}

/// The edges that a cycle leads to.
fn without_sources<'a>(mut edges: Vec<(&'a Name, &'a Name)>) -> Vec<(&'a Name, &'a Name)> {
    let (mut entering, mut leaving) = (FxHashMap::<_, usize>::default(), FxHashMap::<_, Vec<_>>::default());
    for &(from, to) in &edges {
        *entering.entry(to).or_default() += 1;
        leaving.entry(from).or_default().push(to);
    }
    let mut sources: Vec<_> = leaving.keys().copied().filter(|name| !entering.contains_key(name)).collect();
    while let Some(source) = sources.pop() {
        for to in leaving.remove(source).unwrap_or_default() {
            let count = entering.entry(to).or_default();
            *count -= 1;
            sources.extend((*count == 0).then_some(to));
        }
    }
    edges.retain(|(from, _)| leaving.contains_key(from));
    edges
}
