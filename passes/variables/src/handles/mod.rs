//! Which handle names which variable or table, and what is done with it. A reference counts as a handle.
//!
//! A function is looked at once for each set of handles that it is called with, so that a layer's function
//! which serves two layers confuses neither. Each such look is an [`Instance`].

mod flow;
mod reach;
mod usage;

use std::collections::BTreeMap;
use std::ops::Index;

use regraft_pass::prelude::*;

pub(crate) use self::reach::Reach;
pub(crate) use self::usage::Usage;
pub(crate) use regraft_flow::{Call, CallKind};

/// Every piece of state in a module, and the values that may name it.
pub(crate) struct Handles {
    states: Vec<State>,
    instances: Vec<Instance>,
}

/// Indexes [`Handles`] for a [`State`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StateId(usize);

/// Indexes [`Handles`] for an [`Instance`]. Callees have lower ids than their callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstanceId(usize);

/// A variable, a table, or whatever else a handle names.
pub(crate) struct State {
    /// The name of the first node that defines it in the main graph, or else its shared name.
    pub(crate) name: Name,
    pub(crate) kind: StateKind,
    /// Everything that is done with it, by nodes that run and nodes that do not. The main graph's come first.
    pub(crate) accesses: Vec<Access>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StateKind {
    /// A reference or resource variable that outlasts a call.
    Variable,
    Table,
    /// A queue, a scratch variable, a fed handle, or one that an unknown op gives.
    Other,
}

/// The main graph, or a function's body with particular handles for its arguments.
pub(crate) struct Instance {
    /// `None` for the main graph.
    pub(crate) function: Option<Name>,
    /// What each node that names functions runs, in the order of [`Call::functions`] if it is a [`Call`].
    /// A recursive call has no entry, and the handles that it takes [escape](Usage::Escape).
    pub(crate) callees: BTreeMap<NodeId, Vec<InstanceId>>,
    /// The nodes that run it.
    pub(crate) callers: Vec<Site>,
    names: FxHashMap<Value, Vec<StateId>>,
}

/// A node of one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site {
    pub(crate) instance: InstanceId,
    pub(crate) node: NodeId,
}

/// One thing that a node does with one state. A node that takes two handles has an access for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) site: Site,
    pub(crate) usage: Usage,
}

impl Analysis for Handles {
    fn compute(cx: &Context<'_>) -> Result<Handles> {
        flow::trace(cx.module())
    }
}

impl Handles {
    /// The instance of the main graph.
    pub(crate) fn main(&self) -> InstanceId {
        InstanceId(self.instances.len() - 1)
    }

    /// The variables: those of the main graph in the order of their nodes, then those of functions.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (StateId, &State)> {
        self.states().filter(|(_, state)| state.kind == StateKind::Variable)
    }

    /// The variables, the tables and the rest.
    pub(crate) fn states(&self) -> impl Iterator<Item = (StateId, &State)> {
        let states = self.states.iter().enumerate().map(|(index, state)| (StateId(index), state));
        states.filter(|(_, state)| !state.accesses.is_empty())
    }

    /// What a value may name, sorted. Empty unless it is a handle, and longer than one only where a
    /// branch or a loop chooses between handles.
    pub(crate) fn named_by(&self, instance: InstanceId, value: Value) -> &[StateId] {
        self[instance].named_by(value)
    }

    /// The nodes of the main graph that define a state. Several may, under one shared name.
    pub(crate) fn definitions(&self, state: StateId) -> impl Iterator<Item = NodeId> {
        let in_main = self[state].accesses.iter().take_while(|access| access.site.instance == self.main());
        in_main.filter(|access| access.usage == Usage::Define).map(|access| access.site.node)
    }

    /// The graph that an instance is of.
    pub(crate) fn graph<'a>(&self, module: &'a Module, instance: InstanceId) -> &'a Graph {
        self[instance].function.as_ref().map_or(&module.main, |name| &module.functions[name].body)
    }

    /// The call at a site, with the instances of its functions, if it is a call that could be followed.
    pub(crate) fn call<'a>(&'a self, module: &'a Module, site: Site) -> Option<(Call<'a>, &'a [InstanceId])> {
        let callees = self[site.instance].callees.get(&site.node)?;
        Some((Call::of(module, &self.graph(module, site.instance)[site.node])?, callees))
    }

    /// Adds a site's node, with a label, and its function to an error.
    pub(crate) fn show(&self, error: Diagnostic, module: &Module, site: Site, label: &str) -> Diagnostic {
        let error = self[site.instance].function.iter().cloned().fold(error, Diagnostic::in_function);
        ir::text::show_node(error, self.graph(module, site.instance), site.node, ir::text::Mark::Op, label)
    }
}

impl Instance {
    fn named_by(&self, value: Value) -> &[StateId] {
        self.names.get(&value).map_or(&[], Vec::as_slice)
    }
}

impl Index<StateId> for Handles {
    type Output = State;

    fn index(&self, id: StateId) -> &State {
        &self.states[id.0]
    }
}

impl Index<InstanceId> for Handles {
    type Output = Instance;

    fn index(&self, id: InstanceId) -> &Instance {
        &self.instances[id.0]
    }
}
