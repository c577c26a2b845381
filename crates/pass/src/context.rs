//! What a pass runs in.

use std::rc::Rc;

use regraft_ir::{Diagnostic, Graph, Module, Name, Result, Rewriter};
use regraft_ops::TensorFlow;

use crate::analysis::{Analysis, Cache, GraphAnalysis};
use crate::editor::LIMIT_REACHED;
use crate::observe::Observers;
use crate::{Editor, Rule, Scope, Stats};

/// A pass that sees the whole module.
pub trait Pass: Send + Sync {
    /// Transforms the context's module. After an error the module is thrown away.
    fn run(&self, cx: &mut Context<'_>) -> Result<()>;
}

/// The module that a pipeline is transforming. Every change goes through it, so what it caches is never stale.
pub struct Context<'a> {
    pub(crate) module: Module,
    pub(crate) pass: &'a str,
    pub(crate) stats: Stats,
    pub(crate) observers: &'a dyn Observers,
    /// How many rewrites each pass may make.
    pub(crate) rewrite_limit: Option<usize>,
    /// The module as it was when the pass went past its limit by a way that cannot refuse.
    pub(crate) module_at_limit: Option<Module>,
    /// The nodes that the pass may change, unless it may change all.
    pub(crate) scope: Option<&'a Scope>,
    target: Option<&'a str>,
    has_fresh_types: bool,
    analyses: Cache,
}

impl<'a> Context<'a> {
    pub(crate) fn new(module: Module, target: Option<&'a str>, observers: &'a dyn Observers) -> Self {
        let (stats, analyses, rewrite_limit, module_at_limit) = Default::default();
        Context {
            module,
            pass: "",
            stats,
            observers,
            rewrite_limit,
            module_at_limit,
            scope: None,
            target,
            has_fresh_types: false,
            analyses,
        }
    }

    /// Runs a pass to its end, or to the limit of rewrites.
    pub(crate) fn run_within_limit(&mut self, pass: &dyn Pass) -> Result<()> {
        let result = pass.run(self);
        if let Some(module) = self.module_at_limit.take() {
            self.adopt(module, &Stats::default());
        }
        result.or_else(|error| if error.code() == LIMIT_REACHED { Ok(()) } else { Err(error) })
    }

    /// The module as it is now.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The module, to change its library, versions or interface. Calling this counts as a change.
    pub fn module_mut(&mut self) -> &mut Module {
        if self.rewrites_left() == Some(0) {
            self.module_at_limit.get_or_insert_with(|| self.module.clone());
        } else {
            self.stats.changes += 1;
            self.stats.rewrites += 1;
        }
        self.forget();
        &mut self.module
    }

    /// How many more rewrites this pass may make: see [`Pipeline::run_limited`](crate::Pipeline::run_limited).
    /// Only a pass that has its work done elsewhere needs to ask.
    pub fn rewrites_left(&self) -> Option<usize> {
        self.rewrite_limit.map(|limit| limit.saturating_sub(self.stats.rewrites))
    }

    /// Takes the result of work that was done elsewhere, within [`Context::rewrites_left`], as this pass's own.
    pub fn adopt(&mut self, module: Module, stats: &Stats) {
        self.module = module;
        self.stats.changes += stats.changes;
        self.stats.rewrites += stats.rewrites;
        self.stats.accuracy = self.stats.accuracy.max(stats.accuracy);
        self.forget();
    }

    /// The runtime that the result is for, such as `tf-1.3`.
    /// Without one, a pass may bring in no op or attribute that is newer than those of its input.
    pub fn target(&self) -> Option<&'a str> {
        self.target
    }

    /// Tells the user something that they would not expect.
    pub fn notice(&self, message: impl AsRef<str>) {
        self.observers.each(&mut |observer| observer.notice(self.pass, message.as_ref()));
    }

    /// Infers shapes and partly known values, unless nothing has changed since they last were.
    /// Edits keep types true, but may leave them less precise than they could be.
    pub fn infer_types(&mut self) -> Result<()> {
        if !self.has_fresh_types {
            let _span = tracing::debug_span!("infer types").entered();
            self.forget();
            regraft_ops::infer_types(&mut self.module)?;
            self.has_fresh_types = true;
        }
        Ok(())
    }

    /// An analysis of the module as it is now.
    pub fn analysis<A: Analysis>(&self) -> Result<Rc<A>> {
        self.analyses.of_module(self)
    }

    /// An analysis of a function's body as it is now, or of the main graph for `None`.
    pub fn graph_analysis<A: GraphAnalysis>(&self, function: Option<&Name>) -> Result<Rc<A>> {
        let graph = match function {
            None => &self.module.main,
            Some(name) => &self.module.functions.get(name).ok_or_else(|| no_function(name))?.body,
        };
        self.analyses.of_graph(function, graph, &self.module)
    }

    /// Applies `rules` to the main graph and to every function until none applies: see [`Editor::settle`].
    pub fn rewrite(&mut self, rules: &[&dyn Rule]) -> Result<()> {
        let has_work =
            |rule: &dyn Rule| self.module.graphs().any(|(_, graph)| graph.ops().any(|op| rule.is_for(op)));
        if rules.iter().any(|&rule| rule.needs_shapes() && has_work(rule)) {
            self.infer_types()?;
        }
        self.edit_all(|editor| editor.settle(rules))
    }

    /// Edits each function's body in the order of their names, then the main graph.
    pub fn edit_all(&mut self, mut edit: impl FnMut(&mut Editor<'_>) -> Result<()>) -> Result<()> {
        let names: Vec<Name> = self.module.functions.keys().cloned().collect();
        names.iter().map(Some).chain([None]).try_for_each(|function| self.edit(function, &mut edit))
    }

    /// Edits a function's body, or the main graph for `None`.
    pub fn edit<T>(
        &mut self,
        function: Option<&Name>,
        edit: impl FnOnce(&mut Editor<'_>) -> Result<T>,
    ) -> Result<T> {
        let Some(name) = function else {
            let mut main = std::mem::take(&mut self.module.main);
            let result = self.edit_detached(&mut main, None, edit);
            self.module.main = main;
            return result;
        };
        // While it is out of the library, a recursive call to it is a call to something unknown.
        let mut detached = (self.module.functions.remove(name)).ok_or_else(|| no_function(name))?;
        let result = self.edit_detached(&mut detached.body, function, edit);
        self.module.functions.insert(name.clone(), detached);
        result.map_err(|error| error.in_function(name.clone()))
    }

    fn edit_detached<T>(
        &mut self,
        graph: &mut Graph,
        function: Option<&Name>,
        edit: impl FnOnce(&mut Editor<'_>) -> Result<T>,
    ) -> Result<T> {
        let changes = self.stats.changes;
        let result = edit(&mut Editor {
            rewriter: Rewriter::new(graph, &TensorFlow),
            module: &self.module,
            function,
            pass: self.pass,
            target: self.target,
            observers: self.observers,
            rewrite_limit: self.rewrite_limit,
            scope: self.scope,
            held_back: Default::default(),
            stats: &mut self.stats,
            analyses: &self.analyses,
        });
        if self.stats.changes != changes {
            self.forget();
        }
        result
    }

    fn forget(&mut self) {
        self.has_fresh_types = false;
        self.analyses.clear();
    }
}

fn no_function(name: &Name) -> Diagnostic {
    Diagnostic::new(411, format!("there is no function named `{name}`"))
}
