//! Takes what is not needed out of the functions' signatures and out of the nodes that run them.

use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use super::liveness::{Liveness, Needed};
use crate::CallKind;
use crate::families::{Family, Host, graph_mut};
use crate::signature::{
    ARGUMENT_SHAPES, ORIGINAL_STATE, RESULT_SHAPES, edit_list, forget_positions, redirect, update,
};

struct Site<'a> {
    id: NodeId,
    family: &'a Family,
    needed: &'a Needed,
    awaited: &'a [usize],
}

pub(super) fn apply(module: &mut Module, families: &[Family], liveness: &Liveness) -> Result<()> {
    let mut changed = BTreeMap::<Host, Vec<Site<'_>>>::new();
    for (family, needed) in families.iter().zip(&liveness.signatures).filter(|(_, needed)| !needed.is_all()) {
        for name in family.functions() {
            let function = module.functions.get_mut(name).expect("the function is in the library");
            let mut interface = function.body.interface().clone();
            keep(&mut interface.inputs, &needed.arguments);
            if family.bodies.contains(name) {
                keep(&mut interface.outputs, &needed.results);
            }
            function.body.set_interface(interface);
            keep_items(&mut function.attrs, ARGUMENT_SHAPES, &needed.arguments);
            changed.entry(Some(name.clone())).or_default();
        }
        for (host, id) in &family.sites {
            let awaited = liveness.awaited.get(&(host.clone(), *id)).map_or(&[][..], Vec::as_slice);
            changed.entry(host.clone()).or_default().push(Site { id: *id, family, needed, awaited });
        }
    }
    changed
        .iter()
        .try_for_each(|(host, sites)| shrink_graph(graph_mut(module, host), sites, &liveness.nodes[host]))
}

/// The calls change in place, so that they keep their names, their control edges and their part in the interface.
/// The rewriter checks each step, so they are ops of which nothing is known until their users have been renumbered.
fn shrink_graph(graph: &mut Graph, sites: &[Site<'_>], runs: &[bool]) -> Result<()> {
    let (mut finished, mut moved) = (Vec::new(), FxHashMap::default());
    let is_kept: Vec<_> = (0..runs.len()).map(|at| runs[at] || graph.is_pinned(NodeId::new(at))).collect();
    let mut rewriter = ir::Rewriter::new(graph, &ops::TensorFlow);
    for site in sites.iter().filter(|site| is_kept[site.id.index()]) {
        update(&mut rewriter, site.id, |node| {
            let mut results = node.results.to_vec();
            keep(&mut results, &site.needed.results);
            finished.push((site.id, std::mem::take(&mut node.op), results));
            node.results.fill(Type::UNKNOWN);
            shrink_call(node, site);
        })?;
        let ports = (0..site.needed.results.len()).filter(|&port| site.needed.results[port]).enumerate();
        moved.extend(
            ports
                .filter(|(new, old)| new != old)
                .map(|(new, old)| (site.id.result(old), site.id.result(new))),
        );
    }
    rewriter.retain(|id| is_kept[id.index()])?;
    drop(rewriter);
    redirect(graph, &moved)?;

    let arguments = graph.interface().inputs.iter().filter(|_| graph.is_body());
    let arguments: Vec<_> = arguments.map(|port| port.value.node).collect();
    let mut rewriter = ir::Rewriter::new(graph, &ops::TensorFlow);
    for (id, op, results) in finished {
        update(&mut rewriter, id, |node| (node.op, node.results) = (op, results.into()))?;
    }
    for (index, id) in (0i64..).zip(arguments) {
        update(&mut rewriter, id, |node| drop(node.attrs.insert("index", index)))?;
    }
    Ok(())
}

fn shrink_call(node: &mut Node, &Site { family, needed, awaited, .. }: &Site<'_>) {
    let mut arguments: Vec<_> = node.operands.drain(family.first_argument()..).collect();
    for &position in awaited.iter().filter(|&&position| !needed.arguments[position]) {
        if !node.controls.contains(&arguments[position].node) {
            node.controls.push(arguments[position].node);
        }
    }
    keep(&mut arguments, &needed.arguments);
    node.operands.extend(arguments);
    if family.kind == CallKind::Loop {
        keep_items(&mut node.attrs, "T", &needed.arguments);
    } else {
        keep_items(&mut node.attrs, "Tin", &needed.arguments);
        keep_items(&mut node.attrs, "Tout", &needed.results);
    }
    RESULT_SHAPES.iter().for_each(|name| keep_items(&mut node.attrs, name, &needed.results));
    if let Some(Ok(count)) = node.attrs.get(ORIGINAL_STATE).and_then(Attr::to::<i64>).map(usize::try_from) {
        let left = needed.results.iter().take(count).filter(|&&is_needed| is_needed).count();
        node.attrs.insert(ORIGINAL_STATE, left as i64);
    }
    forget_positions(node);
}

fn keep<T>(items: &mut Vec<T>, needed: &[bool]) {
    let mut needed = needed.iter();
    items.retain(|_| needed.next() == Some(&true));
}

fn keep_items(attrs: &mut Attrs, name: &str, needed: &[bool]) {
    edit_list(attrs, name, needed.len(), |items| keep(items, needed));
}
