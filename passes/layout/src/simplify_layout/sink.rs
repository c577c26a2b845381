//! Changes a region's layout, by sinking a move through each member in turn. The graph is right after every step.

use regraft_pass::prelude::*;

use super::Freedom;
use super::chains::ShapeOfReshape;
use super::change::{Axes, Change};
use super::members::{Member, Role};
use super::price::{Entry, Exit, Plan};
use super::region::{Region, Search};
use crate::moves::{copy_of, inverse, is_move, source, transposed};

/// Tries each region once. Returns whether any changed.
pub(super) fn where_it_pays(editor: &mut Editor<'_>, freedom: Freedom) -> Result<bool> {
    let has_loops = editor.graph().ops().any(|op| op == "Enter");
    let (mut search, mut changed) = (Search::default(), false);
    for entry in editor.graph().nodes_of(is_move).collect::<Vec<_>>() {
        let Some(region) = search.region(editor, entry, freedom) else { continue };
        let plans = region
            .parts(editor.graph())
            .into_iter()
            .filter_map(|part| Plan::new(editor, &region, part, has_loops));
        if let Some(plan) = plans.filter(Plan::pays).min_by_key(|plan| (plan.moves, plan.nodes)) {
            changed |= carry_out(editor, &region, plan)?;
        }
    }
    Ok(changed)
}

fn carry_out(editor: &mut Editor<'_>, region: &Region, plan: Plan) -> Result<bool> {
    let mut sinker = Sinker { change: &region.change, moved: FxHashMap::default() };
    for (done, &id) in plan.members.iter().enumerate() {
        if plan.is_ordered {
            sinker.moved.clear();
        }
        let Some(edit) = editor.rewrite(id, |patch| sinker.sink(&region.members[&id], patch))? else {
            return Ok(done > 0);
        };
        for added in edit.added {
            let graph = editor.graph();
            let is_move = graph.get(added).is_some_and(|node| is_move(&node.op));
            if is_move && graph.uses(added).is_empty() && !graph.is_pinned(added) {
                // It follows a result that nothing reads.
                editor.rewrite(added, |patch| {
                    patch.replace([]);
                    Ok(())
                })?;
            }
        }
    }
    for (id, exit) in plan.exits {
        // One exit may have served only to compute the sizes for another.
        if editor.graph().get(id).is_some() {
            editor.rewrite(id, |patch| leave(&exit, patch))?;
        }
    }
    Ok(true)
}

struct Sinker<'a> {
    change: &'a Change,
    /// The values from outside that have been brought into the inner layout.
    moved: FxHashMap<Value, Value>,
}

impl Sinker<'_> {
    /// Replaces a member with its inner form, and a move back for each result.
    fn sink(&mut self, member: &Member, patch: &mut Patch<'_>) -> Outcome {
        let (graph, old) = (patch.graph(), patch.root_node());
        let (mut node, mut skipped) = (member.node.clone(), None);
        for ((operand, &value), role) in node.operands.iter_mut().zip(&old.operands).zip(&member.roles) {
            *operand = match role {
                Role::Same => value,
                Role::Becomes(tensor) => patch.constant(tensor.clone()),
                Role::Data => {
                    skipped = skipped.or(self.change.is_behind(graph, value).then_some(value.node));
                    self.inward(value, patch)?
                }
            };
        }
        patch.declare(member.accuracy);
        if member.is_last {
            patch.replace_with_node(node);
            return Ok(());
        }
        let id = patch.add(node);
        let mut results = Vec::new();
        for (port, ty) in old.results.iter().enumerate() {
            let inner = patch.node_mut(id).results.get_mut(port).or_skip("it is malformed")?;
            inner.shape = self.change.inner_shape(&ty.shape);
            let inner = id.result(port);
            let outer = match self.change {
                Change::Axes(Axes { places, unit: None }) => transposed(patch, inner, places),
                Change::Axes(Axes { unit: Some(unit), .. }) => {
                    patch.build(ops::Squeeze { input: inner, squeeze_dims: vec![*unit as i64] })
                }
                Change::Sizes { .. } => {
                    let mut again = copy_of(&graph[skipped.or_skip("no reshape leads to it")?]);
                    again.operands[0] = inner;
                    patch.add(again).result(0)
                }
            };
            results.push(outer);
        }
        patch.replace(results);
        Ok(())
    }

    fn inward(&mut self, value: Value, patch: &mut Patch<'_>) -> Outcome<Value> {
        let graph = patch.graph();
        if let Some(&known) = self.moved.get(&value) {
            return Ok(known);
        }
        let inner = match (Entry::of(graph, value, self.change), self.change) {
            (Entry::Skips(from), _) => return Ok(from),
            (Entry::Constant, _) => {
                let tensor = graph.constant(value).and_then(|tensor| self.change.inner_tensor(tensor));
                return Ok(patch.constant(tensor.or_skip("its constant cannot be laid out anew")?));
            }
            (Entry::Permutes(from, perm), _) => transposed(patch, from, &perm),
            (Entry::Moves, Change::Axes(Axes { places, unit: None })) => {
                transposed(patch, value, &inverse(places))
            }
            (Entry::Moves, Change::Axes(Axes { unit: Some(unit), .. })) => {
                let dim = patch.constant(Tensor::scalar(*unit as i32));
                patch.build(ops::ExpandDims { input: value, dim })
            }
            (Entry::Moves, Change::Sizes { .. }) => return skip("an operand is not reshaped alike"),
        };
        self.moved.insert(value, inner);
        Ok(inner)
    }
}

/// Lets a node outside skip the move that now follows a member.
fn leave(exit: &Exit, patch: &mut Patch<'_>) -> Outcome {
    let (graph, node) = (patch.graph(), patch.root_node());
    let inner = source(graph, node.operands[0]).or_skip("its operand has kept its layout")?;
    match exit {
        Exit::Cancels => patch.replace_with_value(inner),
        Exit::Permutes(perm) => {
            let value = transposed(patch, inner, perm);
            patch.replace_with_value(value)
        }
        Exit::Reshapes => {
            let mut reshape = copy_of(node);
            reshape.operands[0] = inner;
            patch.replace_with_node(reshape);
            Ok(())
        }
        Exit::Measures => ShapeOfReshape.attempt(patch),
    }
}
