//! Makes a `While` of one frame.

use regraft_pass::prelude::*;

use super::outline::{Border, Outline, Source, argument, sorted};
use super::{Raised, Survey};
use crate::frames::is_constant_enter;
use crate::nesting::Door;

/// Its arguments are known by the loop's `Merge` nodes and by its constant `Enter` nodes.
struct Frame<'a> {
    graph: &'a Graph,
    /// The result of its `LoopCond`.
    proceed: Value,
}

impl Frame<'_> {
    /// The value that one of the loop's own `Switch` nodes passes on.
    fn switched(&self, value: Value) -> Option<Value> {
        let node = &self.graph[value.node];
        (node.op == "Switch" && node.controls.is_empty() && node.operands[1] == self.proceed)
            .then(|| node.operands[0])
    }

    /// The `Enter` and the `NextIteration` of a loop's variable.
    fn variable(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        let merge = &self.graph[id];
        let find =
            |op: &str| merge.operands.iter().map(|value| value.node).find(|&id| self.graph[id].op == op);
        (merge.op == "Merge" && merge.operands.len() == 2 && merge.controls.is_empty()).then_some(())?;
        Some((find("Enter").filter(|&id| !is_constant_enter(&self.graph[id]))?, find("NextIteration")?))
    }
}

impl Border for Frame<'_> {
    fn operand(&self, value: Value) -> Outcome<Source> {
        let value = self.switched(value).filter(|_| value.port == 1).unwrap_or(value);
        if is_constant_enter(&self.graph[value.node])
            || value.port == 0 && self.variable(value.node).is_some()
        {
            return argument(self.graph, value, value);
        }
        Ok(Source::Inner(value))
    }

    fn control(&self, id: NodeId) -> Outcome<Source> {
        self.operand(id.result(0))
    }
}

/// Raises the loop that `exits` leave.
pub(super) fn raise(survey: &Survey<'_>, exits: &[NodeId]) -> Outcome<Raised> {
    let Survey { graph, nesting, module, .. } = survey;
    let last = nesting.runs_in(exits[0]);
    let (Some(&Door::Branch { predicate: proceed, side: 0 }), Some(header)) =
        (nesting.door(last), nesting.parent(last))
    else {
        return skip("it does not leave its loop where the condition fails");
    };
    (graph[proceed.node].op == "LoopCond" && graph[proceed.node].controls.is_empty())
        .or_skip("its loop has no plain LoopCond")?;
    let frame = Frame { graph, proceed };
    let mut pending = Vec::new();
    for &id in exits {
        let exit = &graph[id];
        let merge = frame
            .switched(exit.operands[0])
            .filter(|merge| merge.port == 0 && frame.variable(merge.node).is_some());
        pending.push(
            merge
                .filter(|_| exit.controls.is_empty())
                .or_skip(format!("`{}` does not give a plain variable of its loop", exit.name))?,
        );
        (survey.occasions(id) == survey.occasions(exits[0]))
            .or_skip("calls and initializers need different parts of its loop")?;
    }
    let results = pending.clone();

    let (mut condition, mut reached) = (Outline::default(), Outline::default());
    condition.give(survey, &frame, frame.operand(graph[proceed.node].operands[0])?)?;
    pending.extend(&condition.arguments);
    let mut state = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if let (true, Some((_, next))) = (state.insert(value), frame.variable(value.node)) {
            reached.give(survey, &frame, Source::Inner(next.result(0)))?;
            pending.append(&mut reached.arguments);
        }
    }
    let state = sorted(state);
    let (mut body, mut node, mut scopes) = (Outline::default(), Node::new("While", []), vec![header, last]);
    for &value in &state {
        let (enter, result) = match frame.variable(value.node) {
            Some((enter, next)) => {
                let inside = nesting.runs_in(next);
                let is_body = nesting.door(inside) == Some(&Door::Branch { predicate: proceed, side: 1 });
                is_body
                    .or_skip(format!("`{}` does not run exactly when the loop goes on", graph[next].name))?;
                scopes.extend((!scopes.contains(&inside)).then_some(inside));
                (&graph[enter], Source::Inner(next.result(0)))
            }
            None => (&graph[value.node], Source::Argument(value)),
        };
        body.give(survey, &frame, result)?;
        node.operands.push(enter.operands[0]);
        node.controls.extend(enter.controls.iter().copied());
        if let Some(count) = enter.attrs.get("parallel_iterations") {
            node.attrs.insert("parallel_iterations", count.clone());
        }
    }
    node.controls = sorted(node.controls).into();
    // Without these, TensorFlow takes every variable to keep the shape that it starts with.
    let shapes: Vec<_> = state.iter().map(|&value| graph.ty(value).shape.without_symbols()).collect();
    node.attrs.insert("output_shapes", shapes);

    // What is outside the true side also runs when the condition fails, and once for both functions.
    let in_header = sorted(body.nodes.keys().copied().filter(|&id| nesting.runs_in(id) == header));
    if let Some(id) = in_header.into_iter().find(|&id| !ops::effects(module, &graph[id]).is_pure()) {
        return skip(format!(
            "the body needs `{}`, which runs with the condition and is not pure",
            graph[id].name
        ));
    }
    let functions =
        vec![("cond", condition.function(survey, &state)?), ("body", body.function(survey, &state)?)];
    let ports = results.iter().filter_map(|value| state.binary_search(value).ok());
    let raised =
        Raised { node, functions, ends: exits.iter().copied().zip(ports).collect(), remains: <_>::default() };
    let copied = condition.nodes.keys().chain(body.nodes.keys()).copied().collect();
    survey.conclude(raised, &copied, &scopes)
}
