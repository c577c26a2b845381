//! Dead variables of loops that are made of `Enter`, `Merge`, `Switch` and `NextIteration`.
//!
//! A loop's constants wait for one of its variables, only so as to run in each iteration. Any other will do.

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use super::downstream;
use crate::frames::{heads_loop, is_body_pivot, loop_condition};

#[derive(Clone, Copy)]
struct Variable {
    merge: NodeId,
    switch: NodeId,
}

pub(super) fn prune(editor: &mut Editor<'_>) -> Result<()> {
    let (graph, interface) = (editor.graph(), editor.graph().interface());
    let loops = loops(graph);
    if loops.is_empty() || interface.outputs.is_empty() && interface.targets.is_empty() {
        return Ok(());
    }
    let effects = graph.nodes().filter(|(_, node)| has_effect(node)).map(|(id, _)| id);
    let roots: Vec<_> = interface.nodes().chain(effects).collect();
    let pacers = pacers(graph, editor.module(), &loops);
    let needed = needed_apart_from(graph, &roots, &pacers);
    let runs_anyway = needed_apart_from(graph, &interface.nodes().collect::<Vec<_>>(), &pacers);

    let mut moves = Vec::new();
    for variables in loops.values() {
        let can_pace = |it: &&Variable| runs_anyway[it.merge.index()] && pacers.contains(&it.merge);
        let Some(&heir) = variables.iter().find(can_pace) else { continue };
        for &dead in variables.iter().filter(|variable| !needed[variable.merge.index()]) {
            let pivots = graph.users(dead.switch.result(1)).chain([dead.merge]);
            moves.extend(pivots.filter(|pivot| pacers.contains(pivot)).map(|pivot| (pivot, heir)));
        }
    }
    let mut moved = FxHashMap::default();
    for (old, heir) in moves {
        if editor.graph().uses(old).iter().any(|edge| matches!(edge.edge, Edge::Control(_))) {
            let new = if editor.graph()[old].is_merge() { Some(heir.merge) } else { pivot_of(editor, heir)? };
            moved.extend(new.map(|new| (old, new)));
        }
    }
    let waits = |node: &Node| node.controls.iter().any(|control| moved.contains_key(control));
    let is_needed = |id: NodeId| needed.get(id.index()) == Some(&true);
    let waiting = editor.graph().nodes().filter(|&(id, node)| is_needed(id) && waits(node));
    for id in waiting.map(|(id, _)| id).collect::<Vec<_>>() {
        editor.rewrite(id, |patch| {
            let (controls, mut seen) = (&mut patch.node_mut(id).controls, FxHashSet::default());
            controls
                .iter_mut()
                .for_each(|control| *control = moved.get(control).copied().unwrap_or(*control));
            controls.retain(|control| seen.insert(*control));
            Ok(())
        })?;
    }

    // What has nothing to do with a dead variable is left to `dce`.
    let graph = editor.graph();
    let needed = graph.needed_by(roots.iter().copied());
    let merges = loops.values().flatten().map(|variable| variable.merge);
    let dead: Vec<_> = merges.filter(|&id| graph.get(id).is_some() && !needed[id.index()]).collect();
    if dead.is_empty() {
        return Ok(());
    }
    let is_dead = downstream(graph, dead);
    let feeds_dead = graph.needed_by(graph.nodes().map(|(id, _)| id).filter(|id| is_dead[id.index()]));
    // A fed value needs nothing, yet its node stays as long as it does.
    let others = graph.nodes().map(|(id, _)| id).filter(|id| !feeds_dead[id.index()]);
    let stays = needed_apart_from(graph, &others.chain(roots).collect::<Vec<_>>(), &FxHashSet::default());
    editor.retain(|id| stays[id.index()])
}

/// The variables of each `LoopCond`.
fn loops(graph: &Graph) -> BTreeMap<NodeId, Vec<Variable>> {
    let mut loops = BTreeMap::<_, Vec<_>>::new();
    if graph.ops().any(|op| op == "LoopCond") {
        for switch in graph.nodes_of(|op| op == "Switch") {
            let Some(condition) = loop_condition(graph, switch) else { continue };
            let merge = graph[switch].operands[0].node;
            if heads_loop(graph, merge)
                && graph[merge].controls.is_empty()
                && graph[switch].controls.is_empty()
            {
                loops.entry(condition).or_default().push(Variable { merge, switch });
            }
        }
    }
    loops
}

/// The nodes whose control edges say only that an iteration has begun: no effect or read comes before them.
fn pacers(graph: &Graph, module: &Module, loops: &BTreeMap<NodeId, Vec<Variable>>) -> FxHashSet<NodeId> {
    let is_ordered = |node: &Node| {
        let effects = ops::effects(module, node);
        let reads = node.operands.iter().any(|&value| effects.reads || graph.ty(value).is_ref);
        node.op != Node::ARGUMENT && (reads || effects.is_observable())
    };
    let ordered =
        downstream(graph, graph.nodes().filter(|(_, node)| is_ordered(node)).map(|(id, _)| id).collect());
    let pivots = |variable: &Variable| {
        let inside = graph.users(variable.switch.result(1));
        inside.filter(|&id| is_body_pivot(graph, id) && graph[id].controls.is_empty()).chain([variable.merge])
    };
    loops.values().flatten().flat_map(pivots).filter(|id| !ordered[id.index()]).collect()
}

/// By [`NodeId::index`], what `roots` lead back to, without following the control edges from `pacers`.
fn needed_apart_from(graph: &Graph, roots: &[NodeId], pacers: &FxHashSet<NodeId>) -> Vec<bool> {
    let (mut needed, mut pending) = (vec![false; graph.id_bound()], roots.to_vec());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut needed[id.index()], true) {
            pending.extend(graph[id].operands.iter().map(|value| value.node));
            for &control in &graph[id].controls {
                match &graph[control].operands[..] {
                    _ if !pacers.contains(&control) => pending.push(control),
                    // The body runs as long as the condition holds, whichever variable says so.
                    [switched] => pending.extend(loop_condition(graph, switched.node)),
                    _ => {}
                }
            }
        }
    }
    needed
}

/// An `Identity` of a variable within the body, unless the scope allows none to be added.
fn pivot_of(editor: &mut Editor<'_>, variable: Variable) -> Result<Option<NodeId>> {
    let (graph, input) = (editor.graph(), variable.switch.result(1));
    let existing = graph.users(input).find(|&id| is_body_pivot(graph, id) && graph[id].controls.is_empty());
    if existing.is_some() {
        return Ok(existing);
    }
    let change = editor.rewrite(variable.switch, |patch| {
        patch.build(ops::Identity { input });
        Ok(())
    })?;
    Ok(change.and_then(|change| change.added.first().copied()))
}
