//! Leaves unused the arguments and the results that only repeat another value.

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use crate::CallKind;
use crate::families::{Family, Host, graph_mut, graph_of};
use crate::signature::{is_any_used, redirect};
use crate::site::Surroundings;

type Moves = BTreeMap<Host, FxHashMap<Value, Value>>;

/// Returns whether anything changed.
pub(super) fn bypass(cx: &mut Context<'_>, families: &[Family]) -> Result<bool> {
    let (module, mut moves, mut surroundings) = (cx.module(), Moves::new(), FxHashMap::default());
    for family in families {
        duplicates(module, family, &mut moves);
        if family.kind == CallKind::Loop {
            unchanged(module, family, &mut surroundings, &mut moves)?;
        }
    }
    moves.retain(|host, moved| {
        let graph = graph_of(module, host);
        moved.retain(|&old, &mut new| {
            graph.is_body() || !(graph.is_fed(old) || is_fed_result(graph, old, new))
        });
        is_any_used(graph, moved)
    });
    for (host, moved) in &moves {
        redirect(graph_mut(cx.module_mut(), host), moved)?;
    }
    Ok(!moves.is_empty())
}

/// A feed would take the place of one of two equal results, and not of the other.
fn is_fed_result(graph: &Graph, old: Value, new: Value) -> bool {
    old.node == new.node && graph.is_fed(new)
}

/// Arguments are the same if every call passes the same, and every iteration leaves them so.
fn duplicates(module: &Module, family: &Family, moves: &mut Moves) {
    let (is_loop, mut firsts) = (family.kind == CallKind::Loop, FxHashMap::default());
    for position in 0..family.interface(module).inputs.len() {
        let operand = |(host, id): &(Host, NodeId)| {
            graph_of(module, host)[*id].operands[family.first_argument() + position]
        };
        let operands: Vec<_> = family.sites.iter().map(operand).collect();
        let bodies = family.bodies.iter().filter(|_| is_loop);
        let updates: Vec<_> = bodies.map(|name| update(&module.functions[name].body, position)).collect();
        let first = *firsts.entry((operands, updates)).or_insert(position);
        if first == position {
            continue;
        }
        for name in family.functions() {
            let inputs = &module.functions[name].body.interface().inputs;
            moves.entry(Some(name.clone())).or_default().insert(inputs[position].value, inputs[first].value);
        }
        for (host, id) in family.sites.iter().filter(|_| is_loop) {
            moves.entry(host.clone()).or_default().insert(id.result(position), id.result(first));
        }
    }
}

/// A result that is always the loop's operand need not wait for the loop, if that orders nothing.
fn unchanged(
    module: &Module,
    family: &Family,
    surroundings: &mut FxHashMap<Host, Surroundings>,
    moves: &mut Moves,
) -> Result<()> {
    let is_unchanged =
        |position| family.bodies.iter().all(|name| update(&module.functions[name].body, position).is_none());
    let positions: Vec<_> =
        (0..family.interface(module).inputs.len()).filter(|&at| is_unchanged(at)).collect();
    for (host, id) in &family.sites {
        let graph = graph_of(module, host);
        let moved = positions.iter().map(|&at| (id.result(at), graph[*id].operands[at])).collect();
        if !is_any_used(graph, &moved) {
            continue;
        }
        if !surroundings.contains_key(host) {
            surroundings.insert(host.clone(), Surroundings::of(graph, module, &graph.topological_order()?));
        }
        if surroundings[host].is_unordered(*id) {
            moves.entry(host.clone()).or_default().extend(moved);
        }
    }
    Ok(())
}

/// The value that an iteration gives a variable, or `None` if it is the one that it had.
fn update(body: &Graph, position: usize) -> Option<Value> {
    let mut value = body.interface().outputs[position].value;
    while let Some(ops::Identity { input }) = ops::Identity::from_node(&body[value.node])
        && body[value.node].controls.is_empty()
    {
        value = input;
    }
    (value != body.interface().inputs[position].value).then_some(value)
}
