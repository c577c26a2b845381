//! Chooses a rule for a node, and keeps its product only if further rules can finish the job.

use std::sync::LazyLock;

use regraft_pass::prelude::ir::{Edit, Operand};
use regraft_pass::prelude::ops::signature::AttrKind;
use regraft_pass::prelude::*;

use super::{Rule, Site, attrs};
use crate::Cause;
use crate::blockers::Judge;

/// No chain of rules is longer, unless it goes round in circles.
const MAX_CHAIN: usize = 12;

static BY_OP: LazyLock<FxHashMap<&str, Vec<&Rule>>> = LazyLock::new(|| {
    let mut by_op = FxHashMap::<_, Vec<_>>::default();
    super::all().for_each(|rule| rule.ops.iter().for_each(|&op| by_op.entry(op).or_default().push(rule)));
    by_op
});

/// Stages one step toward a legal node. `None` if no rule is meant for it; one that declines says why.
pub(crate) fn step(patch: &mut ir::Patch<'_>, judge: Judge, causes: &[Cause]) -> Option<Outcome> {
    attempt(&mut Site { patch, causes }, judge, 0)
}

fn attempt(site: &mut Site<'_, '_>, judge: Judge, depth: usize) -> Option<Outcome> {
    // Harmless attributes go first, so that any that a rule sees does matter.
    if attrs::adjust(site) {
        return Some(Ok(()));
    }
    let (graph, root, causes) = (site.graph(), site.root(), site.causes);
    let rules = BY_OP.get(site.op()).filter(|_| !causes.is_empty())?;
    let mut refusal = None;
    for rule in rules.iter().filter(|rule| causes.iter().any(|cause| rule.is_for(cause))) {
        let outcome = (rule.apply)(site).and_then(|()| vet(site, judge, depth));
        if outcome.is_ok() {
            return Some(outcome);
        }
        refusal.get_or_insert(outcome);
        *site.patch = ir::Patch::new(graph, &ops::TensorFlow, Edit::new(graph, root));
    }
    refusal
}

/// Tries the rules on what has been staged, so that a dead end is reported at the user's own node.
fn vet(site: &mut Site<'_, '_>, judge: Judge, depth: usize) -> Outcome {
    if let Some(mistake) = site.mistake() {
        return skip(format!("its replacement cannot be built: {}", mistake.message()));
    }
    (depth < MAX_CHAIN).or_skip("every way to write it needs something that the target lacks")?;
    site.drop_unused();
    // One new node fails as the old one did. Several might not.
    if site.added().len() > 1 {
        let operand = |&value: &Value| Operand { ty: site.ty(value), constant: site.constant_value(value) };
        let operands: Vec<_> = site.root_node().operands.iter().map(operand).collect();
        if let Some(objection) = ops::objection(site.root_node(), &operands) {
            return skip(format!("TensorFlow would reject it: {}", objection.message()));
        }
    }
    let (trial, count) = product(site);
    for id in (0..count).map(NodeId::new) {
        settle(&trial, id, judge, depth)?;
    }
    Ok(())
}

/// Declines unless the node is legal, is left to the pass for types, or has a rule that leads to such nodes.
fn settle(trial: &Graph, id: NodeId, judge: Judge, depth: usize) -> Outcome {
    let causes = judge.causes(trial, id);
    if causes.is_empty() {
        return Ok(());
    }
    let mut patch = ir::Patch::new(trial, &ops::TensorFlow, Edit::new(trial, id));
    let mut site = Site { patch: &mut patch, causes: &causes };
    match attempt(&mut site, judge, depth + 1) {
        Some(outcome) => outcome,
        None => match causes.iter().find(|cause| needs_a_rule(cause)) {
            Some(cause) => skip(format!("its replacement does not run either: {cause}")),
            None => Ok(()),
        },
    }
}

fn needs_a_rule(cause: &Cause) -> bool {
    match cause {
        Cause::UnknownOp(_) | Cause::RetiredOp(_) => true,
        Cause::UnknownAttr(op, name) | Cause::AttrValue(op, name, _) => ops::signature(op)
            .and_then(|ours| ours.attr_def(name))
            .is_none_or(|def| def.kind != AttrKind::Type),
        _ => false,
    }
}

/// A graph that starts with the staged nodes, and their number. Stand-ins for their other operands follow.
fn product(site: &Site<'_, '_>) -> (Graph, usize) {
    let (base, root) = (site.graph().id_bound(), site.root());
    let mut nodes = site.added().to_vec();
    nodes.extend(Some(site.node(root)).filter(|&node| node != site.root_node()).cloned());
    let count = nodes.len();
    let mut stand_ins = Vec::new();
    for node in &mut nodes {
        node.controls.clear();
        for operand in &mut node.operands {
            *operand = match operand.node.index().checked_sub(base) {
                Some(index) => Value { node: NodeId::new(index), ..*operand },
                None => {
                    let source = site.constant_value(*operand).cloned().map(Node::constant);
                    let source = source.unwrap_or_else(|| Node::new("Placeholder", []));
                    stand_ins.push(source.with_results([site.ty(*operand).clone()]));
                    NodeId::new(count + stand_ins.len() - 1).result(0)
                }
            };
        }
    }
    let named = nodes.into_iter().chain(stand_ins).enumerate().map(|(at, node)| node.named(format!("n{at}")));
    // Nodes that do not link up are for the rewriter to report.
    Graph::from_nodes(named.collect()).map_or((Graph::default(), 0), |graph| (graph, count))
}
