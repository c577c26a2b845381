//! The worklist that applies rules to one graph until none applies.

use std::collections::VecDeque;

use regraft_ir::{Diagnostic, Name, NodeId, Result};

use crate::{Editor, Rule};

/// A graph may be rewritten this many times for each node that it starts with, and [`SPARE_REWRITES`] more.
const REWRITES_PER_NODE: usize = 16;
const SPARE_REWRITES: usize = 1000;

/// A rule is blamed if it made one of this many last rewrites.
const RECENT_REWRITES: usize = 100;

#[derive(Default)]
struct Worklist {
    queue: VecDeque<NodeId>,
    is_queued: Vec<bool>,
}

impl Worklist {
    fn push(&mut self, id: NodeId) {
        if self.is_queued.len() <= id.index() {
            self.is_queued.resize(id.index() + 1, false);
        }
        if !std::mem::replace(&mut self.is_queued[id.index()], true) {
            self.queue.push_back(id);
        }
    }

    fn pop(&mut self) -> Option<NodeId> {
        self.queue.pop_front().inspect(|id| self.is_queued[id.index()] = false)
    }
}

impl Editor<'_> {
    /// Tries `rules`, in order, on each node from the inputs on, and again wherever something has changed.
    /// Fails with the names of the rules that still fire if that does not end.
    pub fn settle(&mut self, rules: &[&dyn Rule]) -> Result<()> {
        let budget = self.graph().len() * REWRITES_PER_NODE + SPARE_REWRITES;
        let mut worklist = Worklist::default();
        self.candidates(rules)?.into_iter().for_each(|id| worklist.push(id));
        let (mut rewrites, mut last_fired) = (0, vec![0; rules.len()]);
        // Growing rules lengthen names without end, so the error names where the trouble began.
        let origin = |editor: &Editor<'_>, id| editor.graph().origins(id).first().map(|&name| name.clone());
        while let Some(id) = worklist.pop() {
            if self.graph().get(id).is_none() || !self.is_in_scope(id) {
                continue;
            }
            // Each local rewrite stands alone, and builds on none that was held back.
            self.held_back.clear();
            let culprit = if rewrites == budget { origin(self, id) } else { None };
            let op = self.graph()[id].op.clone();
            for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.is_for(&op)) {
                let Some(change) = self.rewrite(id, |patch| rule.attempt(patch))? else { continue };
                rewrites += 1;
                last_fired[index] = rewrites;
                if rewrites > budget {
                    let recent = rules.iter().zip(last_fired).filter(|(_, at)| at + RECENT_REWRITES > budget);
                    return Err(never_settles(recent.map(|(rule, _)| rule.name()), budget, culprit));
                }
                change.added.into_iter().chain(change.touched).chain([id]).for_each(|id| worklist.push(id));
                break;
            }
        }
        Ok(())
    }

    /// The nodes that some rule is for, each after its inputs.
    fn candidates(&self, rules: &[&dyn Rule]) -> Result<Vec<NodeId>> {
        let graph = self.graph();
        let mut wanted = graph.nodes_of(|op| rules.iter().any(|rule| rule.is_for(op))).peekable();
        if wanted.peek().is_none() {
            return Ok(Vec::new());
        }
        let mut is_wanted = vec![false; graph.id_bound()];
        wanted.for_each(|id| is_wanted[id.index()] = true);
        let mut order = graph.topological_order()?;
        order.retain(|id| is_wanted[id.index()]);
        Ok(order)
    }
}

fn never_settles<'a>(rules: impl Iterator<Item = &'a str>, budget: usize, node: Option<Name>) -> Diagnostic {
    let rules: Vec<_> = rules.map(|name| format!("`{name}`")).collect();
    let error = Diagnostic::new(410, format!("the graph has not settled after {budget} rewrites"))
        .note(format!("still firing: {}", rules.join(", ")))
        .help("a rule must not match its own result or undo another's; narrow its pattern, or leave it out");
    node.into_iter().fold(error, Diagnostic::at_node)
}
