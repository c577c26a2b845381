use std::rc::Rc;

use regraft_ir::{Change, Diagnostic, Edit, Graph, Module, Name, NodeId, Result, Rewriter};
use rustc_hash::FxHashSet;

use crate::analysis::{Cache, GraphAnalysis};
use crate::observe::Observers;
use crate::{Declined, Outcome, Patch, Scope, Site, Stats, skip};

/// The code of the error that unwinds a pass at its limit. The pipeline catches it.
pub(crate) const LIMIT_REACHED: u16 = 412;

/// Edits one graph of a module, and tells the observers. [`Context::edit`](crate::Context::edit) lends it.
pub struct Editor<'a> {
    pub(crate) rewriter: Rewriter<'a>,
    pub(crate) module: &'a Module,
    pub(crate) function: Option<&'a Name>,
    pub(crate) pass: &'a str,
    pub(crate) target: Option<&'a str>,
    pub(crate) observers: &'a dyn Observers,
    pub(crate) rewrite_limit: Option<usize>,
    pub(crate) scope: Option<&'a Scope>,
    /// The nodes that the pass meant to change or remove, and that the scope has kept as they were.
    pub(crate) held_back: FxHashSet<NodeId>,
    pub(crate) stats: &'a mut Stats,
    pub(crate) analyses: &'a Cache,
}

impl<'a> Editor<'a> {
    /// The graph as it is now.
    pub fn graph(&self) -> &Graph {
        self.rewriter.graph()
    }

    /// The rest of the module: this graph is missing from it.
    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// The function whose body this is, unless it is the main graph.
    pub fn function(&self) -> Option<&'a Name> {
        self.function
    }

    /// An analysis of the graph as it is now.
    pub fn analysis<A: GraphAnalysis>(&self) -> Result<Rc<A>> {
        self.analyses.of_graph(self.function, self.graph(), self.module)
    }

    /// See [`Context::notice`](crate::Context::notice).
    pub fn notice(&self, message: impl AsRef<str>) {
        self.observers.each(&mut |observer| observer.notice(self.pass, message.as_ref()));
    }

    /// Stages a change around `root` and applies it. `None` if `stage` skips the node or stages nothing,
    /// or if the step's scope does not allow the change.
    pub fn rewrite(
        &mut self,
        root: NodeId,
        stage: impl FnOnce(&mut Patch<'_>) -> Outcome,
    ) -> Result<Option<Change>> {
        self.stop_at_limit()?;
        let mut patch = Patch::new(self.rewriter.patch(root), self);
        let mut outcome = stage(&mut patch);
        let (edit, notices) = patch.finish();
        if !self.is_in_scope(root) {
            self.held_back.extend((outcome.is_ok() && !edit.is_empty()).then_some(root));
            return Ok(None);
        }
        if let Some(other) = self
            .scope
            .filter(|_| outcome.is_ok() && !edit.is_empty())
            .and_then(|_| self.obstacle(root, &edit))
        {
            self.held_back.insert(root);
            outcome = skip(format!("the scope keeps `{}` from changing with it", self.graph()[other].name));
        }
        if outcome.is_ok() && edit.is_empty() && notices.is_empty() {
            return Ok(None);
        }
        let name = self.graph()[root].name.clone();
        let site = Site { pass: self.pass, function: self.function, node: &name };
        match outcome {
            Err(Declined::Failed(error)) => return Err(error.at_node(name)),
            Err(Declined::Skipped(reason)) => {
                tracing::trace!(node = %name, %reason, "skipped");
                self.observers.each(&mut |observer| observer.skipped(site, &reason));
                return Ok(None);
            }
            Ok(()) => {}
        }
        notices.iter().for_each(|notice| self.notice(notice));
        if edit.is_empty() {
            return Ok(None);
        }
        self.analyses.clear();
        let change = self.rewriter.apply(edit).map_err(|error| error.at_node(name.clone()))?;
        self.stats.changes += 1;
        self.stats.rewrites += 1;
        self.stats.accuracy = self.stats.accuracy.max(change.accuracy);
        tracing::trace!(node = %name, added = change.added.len(), removed = change.removed.len(), "rewrote");
        self.observers.each(&mut |observer| observer.rewrote(site, self.rewriter.graph(), &change));
        Ok(Some(change))
    }

    /// Removes every node for which `keep` is false. Refuses if anything that stays needs one of them.
    /// Nodes outside the step's scope stay, with all that they need.
    pub fn retain(&mut self, mut keep: impl FnMut(NodeId) -> bool) -> Result<()> {
        self.stop_at_limit()?;
        if self.scope.is_some() {
            let graph = self.graph();
            let doomed: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|&id| !keep(id)).collect();
            let outside = doomed.iter().copied().filter(|&id| !self.is_in_scope(id));
            let mut stack: Vec<_> = outside.chain(self.held_back.iter().copied()).collect();
            let mut doomed: FxHashSet<_> = doomed.into_iter().collect();
            let mut stay = FxHashSet::default();
            while let Some(id) = stack.pop() {
                if let Some(node) = graph.get(id).filter(|_| stay.insert(id)) {
                    doomed.remove(&id);
                    stack.extend(node.predecessors().filter(|input| doomed.contains(input)));
                }
            }
            self.held_back = stay;
            return self.remove_unless(|id| !doomed.contains(&id));
        }
        self.remove_unless(keep)
    }

    /// Whether the step's scope lets this pass change a node.
    pub fn is_in_scope(&self, id: NodeId) -> bool {
        self.scope.is_none_or(|scope| scope.contains(&self.graph()[id].name))
    }

    /// A node that an edit may not change, or a user of its root that the pass takes to be changed or gone.
    fn obstacle(&self, root: NodeId, edit: &Edit) -> Option<NodeId> {
        let mut users = self.graph().uses(root).iter().map(|edge| edge.user);
        edit.updated()
            .find(|&id| !self.is_in_scope(id))
            .or_else(|| users.find(|user| self.held_back.contains(user)))
    }

    fn remove_unless(&mut self, keep: impl FnMut(NodeId) -> bool) -> Result<()> {
        let removed = self.rewriter.retain(keep)?;
        if removed > 0 {
            self.analyses.clear();
        }
        self.stats.changes += removed;
        self.stats.rewrites += usize::from(removed > 0);
        Ok(())
    }

    /// Unwinding, unlike ignoring the edit, keeps a pass from building on a change that was never made.
    fn stop_at_limit(&self) -> Result<()> {
        match self.rewrite_limit {
            Some(limit) if self.stats.rewrites >= limit => {
                Err(Diagnostic::new(LIMIT_REACHED, format!("the pass may make only {limit} rewrites")))
            }
            _ => Ok(()),
        }
    }
}
