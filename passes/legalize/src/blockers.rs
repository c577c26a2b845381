//! Finds all that stops a module from loading and running on a target.

use std::collections::BTreeSet;
use std::fmt;

use regraft_pass::prelude::ops::Signature;
use regraft_pass::prelude::ops::signature::AttrKind;
use regraft_pass::prelude::*;

use crate::Target;
use crate::limits::{Condition, Edge, Failure, Limit, Usage, limits};

/// One reason why a module does not run on a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    /// The function whose body holds the node; `None` in the main graph.
    pub function: Option<Name>,
    /// The node and its name; `None` if the file as a whole is at fault.
    pub node: Option<(NodeId, Name)>,
    /// What is wrong.
    pub cause: Cause,
}

/// What a target has against a node or a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// An op of another release.
    UnknownOp(Name),
    /// An op that is not TensorFlow's own, and has to be loaded from a library.
    CustomOp(Name),
    /// An op that graphs as new as this one may not use.
    RetiredOp(Name),
    /// An op and an attribute that it gained later.
    UnknownAttr(Name, Name),
    /// An op and an attribute that gained its default later.
    MissingAttr(Name, Name),
    /// An op, an attribute and what is wrong with its value.
    AttrValue(Name, Name, String),
    /// An element type that came later.
    UnknownType(DType),
    /// An op and its type attributes, for which there is no CPU kernel.
    NoKernel(Name, String),
    /// An op that has GPU kernels, and its type attributes, for which it has none.
    NoGpuKernel(Name, String),
    /// An op and a use of it that has a kernel, and was seen to fail.
    Fails(Name, &'static Limit),
    /// A character in the node's name.
    NameCharacter(char),
    /// The file's `versions` rule the target out.
    Versions,
}

/// All that stops `module` on `target`, in the order of its nodes. Functions that nothing calls do not count.
///
/// Limits on ranks and values are seen only where the types show them, so infer those first.
pub fn blockers(module: &Module, target: Target) -> Vec<Blocker> {
    Judge::new(module, target).blockers(module).collect()
}

pub(crate) fn versions_exclude(module: &Module, target: Target) -> bool {
    let version = target.release().graph_version();
    module
        .versions
        .iter()
        .any(|stated| stated.min_consumer > version || stated.bad_consumers.contains(&version))
}

/// The functions that the main graph can reach.
pub(crate) fn called_functions(module: &Module) -> BTreeSet<Name> {
    let (mut called, mut pending) = (BTreeSet::new(), vec![&module.main]);
    while let Some(graph) = pending.pop().filter(|_| called.len() < module.functions.len()) {
        for name in graph.nodes().flat_map(|(_, node)| module.callees(node)) {
            if called.insert(name.clone()) {
                pending.push(&module.functions[name].body);
            }
        }
    }
    called
}

/// Holds the nodes of one module against one target.
#[derive(Clone, Copy)]
pub(crate) struct Judge {
    pub(crate) target: Target,
    producer: i32,
    /// Whether custom ops and the limits of kernels count.
    is_thorough: bool,
}

impl Judge {
    pub(crate) fn new(module: &Module, target: Target) -> Judge {
        Judge { target, producer: module.producer(), is_thorough: true }
    }

    /// A judge of ops, attributes and kernels alone, whose verdict does not depend on shapes.
    pub(crate) fn by_tables(module: &Module, target: Target) -> Judge {
        Judge { is_thorough: false, ..Judge::new(module, target) }
    }

    pub(crate) fn blockers(self, module: &Module) -> impl Iterator<Item = Blocker> {
        let called = called_functions(module);
        let graphs = module.graphs().filter(move |(name, _)| name.is_none_or(|name| called.contains(name)));
        let of_nodes = graphs.flat_map(move |(function, graph)| {
            let nodes = graph.nodes().filter(|(_, node)| !module.functions.contains_key(&node.op));
            nodes.flat_map(move |(id, node)| {
                let blocker = move |cause| Blocker {
                    function: function.cloned(),
                    node: Some((id, node.name.clone())),
                    cause,
                };
                self.causes(graph, id).into_iter().map(blocker)
            })
        });
        let of_file = Blocker { function: None, node: None, cause: Cause::Versions };
        of_nodes.chain(versions_exclude(module, self.target).then_some(of_file))
    }

    /// What the target has against a node. Nothing, for a legal one.
    pub(crate) fn causes(self, graph: &Graph, id: NodeId) -> Vec<Cause> {
        self.at(&graph[id]).causes_here(graph, id)
    }

    /// The judge of the device that a node is pinned to.
    fn at(self, node: &Node) -> Judge {
        Judge { target: self.target.for_node(node), ..self }
    }

    fn causes_here(self, graph: &Graph, id: NodeId) -> Vec<Cause> {
        let node = &graph[id];
        let (release, op) = (self.target.release(), || node.op.clone());
        let mut causes = Vec::new();
        let stated = node.attrs.iter().filter(|(name, _)| !name.starts_with('_'));
        let mut dtypes =
            node.results.iter().map(|ty| ty.dtype).chain(stated.filter_map(|(_, attr)| attr.to()));
        let stranger = dtypes.find(|&dtype| dtype != DType::Unknown && !release.has_type(dtype));
        if graph.is_body() && node.op == Node::ARGUMENT {
            return stranger.map(Cause::UnknownType).into_iter().collect();
        }
        let Some(theirs) = release.signature(&node.op) else {
            return if Target::any_has(&node.op) {
                vec![Cause::UnknownOp(op())]
            } else {
                self.is_thorough.then(|| Cause::CustomOp(op())).into_iter().collect()
            };
        };
        let is_refused = |&character: &char| !graph.is_body() && !release.allows_in_names(character);
        causes.extend(node.name.chars().find(is_refused).map(Cause::NameCharacter));
        if theirs.retired_in.is_some_and(|version| version <= self.producer) {
            causes.push(Cause::RetiredOp(op()));
        }
        causes
            .extend(theirs.unknown_attrs(&node.attrs).map(|(name, _)| Cause::UnknownAttr(op(), name.into())));
        let mut has_valid_types = stranger.is_none();
        for def in &theirs.attrs {
            let cause = match node.attrs.get(def.name) {
                // That the whole type is missing says it all.
                Some(Attr::Type(dtype)) if stranger == Some(*dtype) => None,
                Some(value) => {
                    def.objection(value).map(|problem| Cause::AttrValue(op(), def.name.into(), problem))
                }
                None => def.default.is_none().then(|| Cause::MissingAttr(op(), def.name.into())),
            };
            has_valid_types &= cause.is_none() || def.kind != AttrKind::Type;
            causes.extend(cause);
        }
        causes.extend(stranger.map(Cause::UnknownType));
        if has_valid_types && !has_kernel(theirs, &node.attrs) {
            let cause = if theirs.gpu_kernels.is_empty() { Cause::NoKernel } else { Cause::NoGpuKernel };
            causes.push(cause(op(), kernel_types(theirs, &node.attrs)));
        }
        let met =
            self.limits(node).filter(|limit| self.is_thorough && self.usage(graph, id, theirs).meets(limit));
        causes.extend(met.map(|limit| Cause::Fails(op(), limit)));
        causes
    }

    /// Whether nodes should shed their debug info and full types, on which TensorFlow 1's text parser stops.
    pub(crate) fn sheds_carried_fields(self) -> bool {
        let release = self.target.release();
        self.is_thorough && release.version().starts_with("1.") && self.producer > release.graph_version()
    }

    /// A limit that a legal node may meet all the same, since its shapes are not known.
    pub(crate) fn doubt(self, graph: &Graph, id: NodeId) -> Option<Cause> {
        let signature =
            self.target.release().signature(&graph[id].op).filter(|_| graph[id].op != Node::ARGUMENT)?;
        let limit = self
            .limits(&graph[id])
            .find(|limit| limit.edge().is_none() && self.usage(graph, id, signature).may_meet(limit))?;
        Some(Cause::Fails(graph[id].op.clone(), limit))
    }

    /// The limits that a legal node's data may meet, each with the values that it takes.
    pub(crate) fn hazards(self, graph: &Graph, id: NodeId) -> impl Iterator<Item = (&'static Limit, Edge)> {
        let signature = self.target.release().signature(&graph[id].op);
        self.limits(&graph[id]).filter_map(|limit| Some((limit, limit.edge()?))).filter(move |(limit, _)| {
            signature.is_some_and(|theirs| self.usage(graph, id, theirs).may_meet(limit))
        })
    }

    /// Limits are recorded on the CPU. A GPU kernel shares its checks, but has its own layouts and arithmetic.
    fn limits(self, node: &Node) -> impl Iterator<Item = &'static Limit> {
        let is_layout = |condition: &Condition| matches!(condition, Condition::AttrIn("data_format", _));
        let is_of_cpu = move |limit: &Limit| limit.edge().is_some() || limit.conditions.iter().any(is_layout);
        limits(self.target, &node.op).filter(move |limit| {
            !(is_of_cpu(limit) && self.target.for_node(node).runs_on_gpu(&node.op, &node.attrs))
        })
    }

    fn usage<'a>(self, graph: &'a Graph, id: NodeId, signature: &'a Signature) -> Usage<'a> {
        Usage { graph, id, signature, is_newer: self.producer > self.target.release().graph_version() }
    }
}

/// Whether the target has `op` in these types, whatever it thinks of the other attributes.
pub(crate) fn takes_types(target: Target, op: &str, attrs: &Attrs) -> bool {
    let (Some(ours), Some(theirs)) = (ops::signature(op), target.release().signature(op)) else {
        return false;
    };
    let types = || ours.attrs.iter().filter(|def| def.kind == AttrKind::Type);
    let is_allowed = types().all(|def| match (attrs.get(def.name), theirs.attr_def(def.name)) {
        (Some(value), Some(their_def)) => their_def.objection(value).is_none(),
        // An attribute that came later has the old, fixed type as its default.
        (Some(value), None) => Some(value) == def.default.as_ref(),
        (None, _) => true,
    });
    let is_about_types = |condition: &Condition| match condition {
        Condition::AttrIn(name, values) => ours
            .value(attrs, name)
            .is_some_and(|value| matches!(value, Attr::Type(_)) && values.contains(value)),
        _ => false,
    };
    let fails = limits(target, op).any(|limit| limit.conditions.iter().all(is_about_types));
    is_allowed && !fails && has_kernel(theirs, attrs)
}

fn has_kernel(theirs: &Signature, attrs: &Attrs) -> bool {
    theirs.kernels.iter().any(|kernel| theirs.serves(kernel, attrs))
}

/// The attributes that kernels are chosen by, as in `T = f32, Tshape = i64`.
fn kernel_types(theirs: &Signature, attrs: &Attrs) -> String {
    let names: BTreeSet<_> = theirs.kernels.iter().flatten().map(|set| set.attr).collect();
    let stated =
        names.into_iter().filter_map(|name| Some(format!("{name} = {}", show(theirs.value(attrs, name)?))));
    stated.collect::<Vec<_>>().join(", ")
}

pub(crate) fn show(value: &Attr) -> String {
    match value {
        Attr::Type(dtype) => dtype.to_string(),
        Attr::Int(number) => number.to_string(),
        Attr::Bool(flag) => flag.to_string(),
        Attr::String(text) => format!("\"{}\"", text.escape_ascii()),
        Attr::List(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
        _ => "?".into(),
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::UnknownOp(op) => write!(f, "there is no op `{op}`"),
            Cause::CustomOp(op) => write!(f, "`{op}` is not one of TensorFlow's own ops"),
            Cause::RetiredOp(op) => write!(f, "the op `{op}` is retired"),
            Cause::UnknownAttr(op, attr) => write!(f, "`{op}` has no attribute `{attr}`"),
            Cause::MissingAttr(op, attr) => write!(f, "`{op}` needs the attribute `{attr}`"),
            Cause::AttrValue(op, attr, problem) => write!(f, "attribute `{attr}` of `{op}` {problem}"),
            Cause::UnknownType(dtype) => write!(f, "there is no type {dtype}"),
            Cause::NoKernel(op, types) if types.is_empty() => write!(f, "there is no CPU kernel for `{op}`"),
            Cause::NoKernel(op, types) => write!(f, "there is no CPU kernel for `{op}` with {types}"),
            Cause::NoGpuKernel(op, types) => write!(f, "there is no GPU kernel for `{op}` with {types}"),
            Cause::Fails(op, limit) => {
                let verb = match limit.failure {
                    Failure::Unimported => return write!(f, "the Python importer does not know `{op}`"),
                    Failure::Rejects => "rejects",
                    Failure::Aborts => "aborts the process on",
                    Failure::Miscomputes => "gives other results for",
                };
                let conditions: Vec<_> = limit.conditions.iter().map(Condition::to_string).collect();
                let with = if conditions.is_empty() { "" } else { " with " };
                write!(f, "the CPU kernel {verb} `{op}`{with}{}", conditions.join(" and "))
            }
            Cause::NameCharacter(character) => write!(f, "a node's name may not hold {character:?}"),
            Cause::Versions => write!(f, "the file's `versions` field rules the release out"),
        }
    }
}
