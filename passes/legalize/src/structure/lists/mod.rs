//! Tensor lists and optionals as plain tensors, in a graph whose calls are inlined and whose loops are frames.

mod builder;
mod family;
mod journal;
mod steps;
mod table;

use regraft_pass::prelude::*;

use self::builder::Builder;
use self::family::{Family, Form, Role, own_operands, own_results};
use self::journal::Journal;
use self::steps::Step;
use self::table::Table;
use super::{is_blocked, redirect};
use crate::blockers::Judge;

/// Whether a graph has an op on lists or optionals that the target lacks.
pub(super) fn has_foreign(graph: &Graph, judge: Judge) -> bool {
    graph.nodes().any(|(id, _)| is_foreign(graph, id, judge))
}

fn is_foreign(graph: &Graph, id: NodeId, judge: Judge) -> bool {
    let node = &graph[id];
    // Several of these ops gained an operand under their old names, when unwritten elements became zeros.
    let arity = |signature: Option<&ops::Signature>| signature.map(|it| it.operands.len());
    let has_changed = || arity(judge.target.release().signature(&node.op)) != arity(ops::signature(&node.op));
    Role::of(node).is_some_and(|role| role != Role::Forwards)
        && (has_changed() || is_blocked(judge, graph, id))
}

/// Lowers each list with a foreign op, and drops all that nothing reads. Some of what it adds may be unneeded.
pub(super) fn lower(editor: &mut Editor<'_>, judge: Judge) -> Result<()> {
    if !has_foreign(editor.graph(), judge) {
        return Ok(());
    }
    let forms = choose_forms(editor, judge)?;
    let graph = editor.graph();
    let mut order = graph.topological_order()?;
    order.retain(|id| forms.contains_key(id));
    let mut lowering = Lowering::default();
    for &id in order.iter().filter(|id| matches!(forms[id], Form::Table(_))) {
        if let Some(journal) = Journal::at(graph, id) {
            let nodes = [journal.enter, journal.write, journal.exit];
            lowering.journal_of.extend(nodes.map(|node| (node, lowering.journals.len())));
            lowering.journals.push(journal);
        }
    }
    for id in order {
        require(editor, id, |patch| lowering.node(patch, &forms[&id]))?;
    }
    for BackEdge { merges, position, value } in lowering.back_edges {
        require(editor, merges[0], |patch| {
            for (&merge, &part) in merges.iter().zip(&lowering.parts[&value]) {
                patch.node_mut(merge).operands[position] = part;
            }
            Ok(())
        })?;
    }
    editor.retain(|id| !forms.contains_key(&id))
}

/// Makes an edit that later ones build on.
fn require(editor: &mut Editor<'_>, id: NodeId, stage: impl FnOnce(&mut Patch<'_>) -> Outcome) -> Result<()> {
    let name = editor.graph()[id].name.clone();
    let change = editor.rewrite(id, |patch| {
        patch.order_by_hand();
        stage(patch)
    })?;
    change.map(drop).ok_or_else(|| {
        Diagnostic::new(240, format!("cannot turn the list at `{name}` into tensors"))
            .at_node(name)
            .help("if the pass has a scope, put all users of the list in it; else export the model again")
    })
}

/// The form of each node that is to be lowered. It says why others that should be are not.
fn choose_forms(editor: &mut Editor<'_>, judge: Judge) -> Result<FxHashMap<NodeId, Form>> {
    let graph = editor.graph();
    let families = Family::all(graph);
    let family_of: FxHashMap<_, _> = (families.iter().enumerate())
        .flat_map(|(index, family)| family.members.iter().map(move |&id| (id, index)))
        .collect();
    let mut is_read: Vec<_> = families.iter().map(|it| it.escape.is_some() || it.has_reader(graph)).collect();
    let is_stored = |family: &Family, is_read: &[bool]| family.stores.iter().any(|id| is_read[family_of[id]]);
    while let Some(index) = (0..families.len()).find(|&at| !is_read[at] && is_stored(&families[at], &is_read))
    {
        is_read[index] = true;
    }

    let (mut forms, mut refusals) = (FxHashMap::default(), Vec::new());
    for (index, family) in families.iter().enumerate() {
        let foreign = family.members.iter().copied().find(|&id| is_foreign(graph, id, judge));
        let form = match foreign {
            _ if !is_read[index] => Form::Unread,
            None => continue,
            Some(id) => match family.form(graph, is_stored(family, &is_read)) {
                Ok(form) => form,
                Err(Declined::Failed(error)) => return Err(error),
                Err(Declined::Skipped(reason)) => {
                    refusals.push((id, reason));
                    continue;
                }
            },
        };
        forms.extend(family.members.iter().map(|&id| (id, form.clone())));
    }
    for (id, reason) in refusals {
        editor.notice(format!("what `{}` works on cannot become tensors: {reason}", editor.graph()[id].name));
        editor.rewrite(id, |_| skip(reason))?;
    }
    Ok(forms)
}

/// An operand of new `Merge` nodes, one for each part, that is lowered after them.
struct BackEdge {
    merges: Vec<NodeId>,
    position: usize,
    value: Value,
}

/// Builds the new nodes beside the old ones, which go when nothing uses them any more.
#[derive(Default)]
struct Lowering {
    /// What stands for each old value. To wait for the first part is to wait for the value.
    parts: FxHashMap<Value, Vec<Value>>,
    back_edges: Vec<BackEdge>,
    journals: Vec<Journal>,
    journal_of: FxHashMap<NodeId, usize>,
}

impl Lowering {
    fn node(&mut self, patch: &mut Patch<'_>, form: &Form) -> Outcome {
        let (root, node) = (patch.root(), patch.root_node());
        let journal = self.journal_of.get(&root).copied();
        if Role::of(node) == Some(Role::Forwards) && journal.is_none() {
            let copies = self.forward(patch)?;
            for port in own_results(node) {
                self.parts.insert(root.result(port), copies.iter().map(|copy| copy.result(port)).collect());
            }
            let index = node.is_merge().then(|| (root.result(1), copies[0].result(1)));
            redirect(patch, copies[0], index.as_slice());
            return Ok(());
        }

        let (parts, results) = self.compute(patch, form, journal).or_skip("the node is malformed")?;
        match parts.first() {
            None => patch.replace(results),
            Some(first) => {
                let moved: Vec<_> = (1..).zip(results).map(|(port, new)| (root.result(port), new)).collect();
                redirect(patch, first.node, &moved);
                self.parts.insert(root.result(0), parts);
            }
        }
        Ok(())
    }

    fn compute(&mut self, patch: &mut Patch<'_>, form: &Form, journal: Option<usize>) -> Option<Step> {
        let node = patch.root_node();
        let (lists, operands) = node.operands.split_at_checked(own_operands(node).end)?;
        let (b, state) = if node.op == "Exit" {
            let state: Vec<_> = self.forward(patch).ok()?.iter().map(|exit| exit.result(0)).collect();
            (Builder::after(patch, &state, &[]), state)
        } else {
            let first_part = |value: &Value| self.parts.get(value).map_or(*value, |parts| parts[0]);
            let awaited: Vec<_> = node.operands.iter().map(first_part).collect();
            (Builder::after(patch, &awaited, &node.controls), Vec::new())
        };
        let lists: Vec<_> =
            lists.iter().map(|list| Some(&self.parts.get(list)?[..])).collect::<Option<_>>()?;
        let (parts, results) = match (journal.map(|index| &mut self.journals[index]), form) {
            (Some(journal), &Form::Table(dtype)) if node.is_enter() => {
                return Some((journal.open(&b, &plain_copy(node), dtype), Vec::new()));
            }
            (Some(journal), _) if node.op == "Exit" => {
                (journal.replay(&b, &state, Table::of(self.parts.get(&journal.before)?)).parts(), Vec::new())
            }
            (Some(journal), _) => (journal.note(&b, lists[0], operands), Vec::new()),
            (None, _) => steps::step(&b, form, node, &lists, operands)?,
        };
        let gated = |values: Vec<Value>| values.into_iter().map(|value| b.gated(value)).collect();
        Some((gated(parts), gated(results)))
    }

    /// Copies a node that passes a list on, once for each part.
    fn forward(&mut self, patch: &mut Patch<'_>) -> Outcome<Vec<NodeId>> {
        let node = patch.root_node();
        let lists = node.operands.get(own_operands(node)).or_skip("the node is malformed")?;
        let first = lists.iter().find_map(|list| self.parts.get(list)).or_skip("the node is malformed")?;
        let copy = |index: usize| {
            let mut copy = plain_copy(node);
            for (operand, list) in copy.operands.iter_mut().zip(lists) {
                *operand = self.parts.get(list).unwrap_or(first)[index];
            }
            let id = patch.add(copy);
            if node.is_merge() {
                // Later iterations may bring other shapes.
                let ty = &mut patch.node_mut(id).results[0];
                *ty = Type::of(ty.dtype);
            }
            id
        };
        let copies: Vec<_> = (0..first.len()).map(copy).collect();
        for (position, &value) in lists.iter().enumerate().filter(|(_, list)| !self.parts.contains_key(list))
        {
            self.back_edges.push(BackEdge { merges: copies.clone(), position, value });
        }
        Ok(copies)
    }
}

/// A node without its name, its type and what was noted of its results.
fn plain_copy(node: &Node) -> Node {
    let op = if node.is_control_flow() { node.op.as_str() } else { "Identity" };
    let mut attrs = node.attrs.clone();
    attrs.retain(|name, _| name != "T" && !name.starts_with('_'));
    Node { attrs, controls: node.controls.clone(), ..Node::new(op, node.operands.iter().copied()) }
}
