//! Makes an `If` of the `Merge` nodes that end one conditional.

use std::cell::RefCell;

use regraft_pass::prelude::*;

use super::outline::{Border, Outline, Source, argument, sorted};
use super::{Raised, Survey};
use crate::nesting::{Door, Scope};

struct Branch<'a> {
    survey: &'a Survey<'a>,
    scope: Scope,
    /// The controls of the `Switch` nodes that have been met.
    awaited: RefCell<Vec<NodeId>>,
}

impl Border for Branch<'_> {
    fn operand(&self, value: Value) -> Outcome<Source> {
        let Survey { graph, nesting, .. } = self.survey;
        let node = &graph[value.node];
        if nesting.of_value(graph, value) != self.scope {
            argument(graph, value, value)
        } else if node.is_switch() {
            self.awaited.borrow_mut().extend(&node.controls);
            argument(graph, value, node.operands[0])
        } else {
            Ok(Source::Inner(value))
        }
    }

    fn control(&self, id: NodeId) -> Outcome<Source> {
        Ok(if self.survey.nesting.after(id) == self.scope {
            Source::Inner(id.result(0))
        } else {
            Source::Awaited(id)
        })
    }
}

/// Raises `first` with those of `merges`, which all merge the same two scopes, that share nodes with it.
pub(super) fn raise(survey: &Survey<'_>, first: NodeId, merges: &[NodeId]) -> Outcome<Raised> {
    let Survey { graph, nesting, .. } = survey;
    let scopes: Vec<_> = graph[first].operands.iter().map(|&value| nesting.of_value(graph, value)).collect();
    let (&[a, b], Some(&Door::Branch { predicate, side })) =
        (&scopes[..], scopes.first().and_then(|&scope| nesting.door(scope)))
    else {
        return skip("it does not merge two branches");
    };
    let merges = companions(survey, first, merges, &scopes);
    for &id in &merges {
        let merge = &graph[id];
        (merge.op == "Merge").or_skip(format!("`{}` merges references to variables", merge.name))?;
        (!graph.is_used(id.result(1))).or_skip(format!("the index that `{}` gives is used", merge.name))?;
    }

    let (mut outlines, mut awaited) = (Vec::new(), Vec::new());
    for scope in if side == 1 { [a, b] } else { [b, a] } {
        let (branch, mut outline) =
            (Branch { survey, scope, awaited: RefCell::default() }, Outline::default());
        let operands = merges.iter().flat_map(|&id| &graph[id].operands);
        for &value in operands.filter(|&&value| nesting.of_value(graph, value) == scope) {
            outline.give(survey, &branch, branch.operand(value)?)?;
        }
        awaited.extend(branch.awaited.take().iter().chain(&outline.awaited));
        outlines.push(outline);
    }
    let arguments = sorted(outlines.iter().flat_map(|outline| outline.arguments.iter().copied()));
    let dtypes: Vec<_> = merges.iter().map(|id| graph.ty(id.result(0)).dtype).collect();
    let mut node = Node::new("If", std::iter::once(predicate).chain(arguments.iter().copied()))
        .with_attr("Tin", Vec::<DType>::new())
        .with_attr("Tout", dtypes);
    node.controls = sorted(awaited).into();
    let functions = vec![
        ("then_branch", outlines[0].function(survey, &arguments)?),
        ("else_branch", outlines[1].function(survey, &arguments)?),
    ];
    let copied = outlines.iter().flat_map(|outline| outline.nodes.keys().copied()).collect();
    let ends = merges.into_iter().zip(0..).collect();
    survey.conclude(Raised { node, functions, ends, remains: <_>::default() }, &copied, &scopes)
}

/// Conditionals with one predicate may share constants and still follow each other, so a `Merge` that depends on
/// another is left for a later `If`.
fn companions(survey: &Survey<'_>, first: NodeId, merges: &[NodeId], scopes: &[Scope]) -> Vec<NodeId> {
    let Survey { graph, nesting, .. } = survey;
    let (merges, mut is_later) = (FxHashSet::from_iter(merges), vec![false; graph.id_bound()]);
    let (mut stack, mut seen) = (vec![first], FxHashSet::default());
    while let Some(id) = stack.pop() {
        if seen.insert(id) {
            let is_inside = |&id: &NodeId| scopes.contains(&nesting.runs_in(id));
            stack.extend(graph[id].predecessors().filter(is_inside));
            let users = graph.uses(id).iter().map(|edge| edge.user).filter(|_| is_inside(&id));
            stack.extend(users.filter(|user| is_inside(user) || merges.contains(user)));
        }
    }
    let mut group = Vec::new();
    for &id in &nesting.order {
        let follows = graph[id].predecessors().any(|input| is_later[input.index()]);
        let is_alike = graph[id].operands.len() == 2
            && nesting.after(id) == nesting.after(first)
            && survey.occasions(id) == survey.occasions(first);
        let joins = !follows
            && is_alike
            && merges.contains(&id)
            && seen.contains(&id)
            && (id == first || !group.is_empty());
        group.extend((joins || id == first).then_some(id));
        is_later[id.index()] = follows || group.last() == Some(&id);
    }
    group
}
