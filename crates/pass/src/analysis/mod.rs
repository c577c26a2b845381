//! Facts about a module or one of its graphs, worked out on demand and kept until something changes.
//!
//! | analysis | answers |
//! |---|---|
//! | [`Order`] | which node comes before which |
//! | [`Uses`] | which nodes matter to callers, and who reads a value |
//! | [`Dominators`], [`PostDominators`] | which nodes every path must cross |
//! | [`NodeEffects`] | what a node does besides computing, alone or with all that it needs |
//! | [`Constants`] | the tensor that a value always is |
//! | [`Ranges`] | the bounds of an integer value |
//!
//! Ask [`Context::graph_analysis`], [`Editor::analysis`](crate::Editor::analysis) or
//! [`Patch::analysis`](crate::Patch::analysis). Every edit empties the cache, so a rewrite that fires often should
//! prefer [`Patch::range`](crate::Patch::range), [`Patch::known_value`](crate::Patch::known_value) and the graph's
//! own use lists, whose cost does not grow with the graph.

mod constants;
mod demand;
mod dominance;
mod interval;
mod ranges;
mod structure;
#[cfg(test)]
mod tests;

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;

use regraft_ir::{Graph, Module, Name, Result};
use rustc_hash::FxHashMap;

pub use self::constants::Constants;
pub use self::dominance::{Dominators, PostDominators};
pub use self::interval::Interval;
pub use self::ranges::Ranges;
pub use self::structure::{NodeEffects, Order, Uses};
use crate::Context;

/// Facts about a module, which [`Context::analysis`] computes on demand and keeps until the module changes.
pub trait Analysis: Sized + 'static {
    /// Works the facts out. It may ask for other analyses.
    fn compute(cx: &Context<'_>) -> Result<Self>;
}

/// Facts about the main graph or one function's body, cached like an [`Analysis`].
pub trait GraphAnalysis: Sized + 'static {
    /// Works the facts out. `module` is for looking up callees: it may lack `graph` itself.
    fn of(graph: &Graph, module: &Module) -> Result<Self>;
}

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Module,
    Graph(Option<Name>),
}

/// The analyses that hold for the module as it is now.
#[derive(Default)]
pub(crate) struct Cache(RefCell<FxHashMap<(Subject, TypeId), Rc<dyn Any>>>);

impl Cache {
    pub(crate) fn of_module<A: Analysis>(&self, cx: &Context<'_>) -> Result<Rc<A>> {
        self.get(Subject::Module, || A::compute(cx))
    }

    pub(crate) fn of_graph<A: GraphAnalysis>(
        &self,
        function: Option<&Name>,
        graph: &Graph,
        module: &Module,
    ) -> Result<Rc<A>> {
        self.get(Subject::Graph(function.cloned()), || A::of(graph, module))
    }

    pub(crate) fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    fn get<A: 'static>(&self, subject: Subject, compute: impl FnOnce() -> Result<A>) -> Result<Rc<A>> {
        let key = (subject, TypeId::of::<A>());
        let cached = self.0.borrow().get(&key).cloned();
        if let Some(analysis) = cached.and_then(|analysis| analysis.downcast().ok()) {
            return Ok(analysis);
        }
        let analysis =
            Rc::new(tracing::debug_span!("analysis", name = std::any::type_name::<A>()).in_scope(compute)?);
        self.0.borrow_mut().insert(key, analysis.clone());
        Ok(analysis)
    }
}
