//! The place where a node that runs functions is being replaced by their bodies.
//!
//! Such a node starts after all of its inputs, is dead if any of them is, and ends before any of its users starts.
//! Its pieces must too, but only where that can be told: a pure call among pure nodes gets no control edge.

use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

use crate::callee::Callee;

/// An op that chooses which function to run, or how often.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Construct {
    If,
    Case,
    While,
}

impl Construct {
    pub(crate) fn of(node: &Node) -> Option<Construct> {
        match node.op.strip_prefix("Stateless").unwrap_or(&node.op) {
            "If" => Some(Construct::If),
            "Case" => Some(Construct::Case),
            "While" => Some(Construct::While),
            _ => None,
        }
    }
}

/// The most that lies upstream of a node, the node included.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
enum Upstream {
    #[default]
    Pure,
    /// It matters only to a node that writes.
    Read,
    /// An effect, a branch or a loop.
    Order,
}

/// What the nodes of a graph must stay in order with.
pub(crate) struct Surroundings {
    upstream: Vec<Upstream>,
    precedes_write: Vec<bool>,
    frames: FxHashSet<Attr>,
}

impl Surroundings {
    pub(crate) fn of(graph: &Graph, module: &Module, order: &[NodeId]) -> Surroundings {
        let (mut upstream, mut writers) = (vec![Upstream::Pure; graph.id_bound()], Vec::new());
        for &id in order {
            let (node, effects) = (&graph[id], ops::effects(module, &graph[id]));
            if node.op == Node::ARGUMENT {
                continue;
            }
            writers.extend(effects.writes.then_some(id));
            let reads = node.operands.iter().any(|&value| effects.reads || graph.ty(value).is_ref);
            let own = match (node.is_control_flow() || effects.is_observable(), reads) {
                (true, _) => Upstream::Order,
                (false, true) => Upstream::Read,
                (false, false) => Upstream::Pure,
            };
            let unfed = node.operands.iter().filter(|&&value| !graph.is_fed(value)).map(|value| value.node);
            let inputs = unfed.chain(node.controls.iter().copied());
            upstream[id.index()] = inputs.map(|input| upstream[input.index()]).fold(own, Upstream::max);
        }
        let precedes_write = graph.needed_by(writers.into_iter().flat_map(|id| graph[id].predecessors()));
        let frames = graph.nodes().filter_map(|(_, node)| node.attrs.get("frame_name").cloned()).collect();
        Surroundings { upstream, precedes_write, frames }
    }

    /// Whether a node follows no read, effect, branch or loop, and is none itself.
    pub(crate) fn is_unordered(&self, id: NodeId) -> bool {
        self.upstream[id.index()] == Upstream::Pure
    }

    /// Whether a run could tell if `user`, which `writes` or not, ceased to wait for `input`.
    pub(crate) fn must_wait(&self, user: NodeId, writes: bool, input: NodeId) -> bool {
        let least =
            if writes || self.precedes_write[user.index()] { Upstream::Read } else { Upstream::Order };
        self.upstream[input.index()] >= least
    }
}

/// What a copy of a body starts from.
#[derive(Default)]
pub(crate) struct Entry {
    pub(crate) arguments: Vec<Value>,
    /// What every node of the copy must come after.
    pub(crate) gate: Option<NodeId>,
    /// The arguments that come after the gate themselves.
    pub(crate) gated: FxHashSet<Value>,
}

/// A patch whose root runs functions.
pub(crate) struct Site<'s, 'p> {
    pub(crate) patch: &'s mut Patch<'p>,
    surroundings: &'s mut Surroundings,
    recursive: &'s FxHashSet<Name>,
}

impl<'s, 'p> Site<'s, 'p> {
    pub(crate) fn new(
        patch: &'s mut Patch<'p>,
        surroundings: &'s mut Surroundings,
        recursive: &'s FxHashSet<Name>,
    ) -> Self {
        patch.order_by_hand();
        Site { patch, surroundings, recursive }
    }

    /// The function that an attribute of the root names.
    pub(crate) fn function(&self, attr: &str) -> Outcome<&'p FunctionRef> {
        let function = self.patch.root_node().attrs.get(attr).and_then(Attr::to);
        function.or_skip(format!("its `{attr}` is not known here"))
    }

    /// Prepares to copy a function that is passed the root's operands from `first` on, for some of its results.
    pub(crate) fn callee(
        &self,
        function: &FunctionRef,
        first: usize,
        results: impl IntoIterator<Item = usize>,
    ) -> Outcome<Callee<'p>> {
        (!self.recursive.contains(&function.name)).or_skip(format!("`{}` is recursive", function.name))?;
        let (module, root) = (self.patch.module(), self.patch.root_node());
        let awaits_reads = self.surroundings.precedes_write[self.patch.root().index()]
            || Construct::of(root) == Some(Construct::While) && ops::effects(module, root).writes;
        Callee::new(module, function, root.operands.len().saturating_sub(first), results, awaits_reads)
    }

    /// The branches of an `If` or a `Case`. The last is taken when no other is.
    pub(crate) fn branches(&self) -> Outcome<Vec<&'p FunctionRef>> {
        let root = self.patch.root_node();
        if Construct::of(root) == Some(Construct::If) {
            return Ok(vec![self.function("then_branch")?, self.function("else_branch")?]);
        }
        let branches = root.attrs.get("branches").and_then(Attr::to::<Vec<&FunctionRef>>);
        branches.filter(|branches| !branches.is_empty()).or_skip("its branches are not known here")
    }

    /// The root's operands from `first` on, and what the pieces of the root must wait for.
    pub(crate) fn entry(&mut self, first: usize) -> Outcome<Entry> {
        let (graph, root) = (self.patch.graph(), self.patch.root_node());
        let writes = ops::effects(self.patch.module(), root).writes;
        let least = if writes { Upstream::Read } else { Upstream::Order };
        let (mut arguments, mut awaited, mut ordered) = (Vec::new(), root.controls.to_vec(), Vec::new());
        for (position, &operand) in root.operands.iter().enumerate() {
            let is_ref = graph.ty(operand).is_ref;
            let upstream = self.surroundings.upstream[operand.node.index()];
            let is_ordered = is_ref && writes || upstream >= least;
            // A variable is read once, when the root would start.
            let value = if is_ref { self.identity(operand, root.controls.iter().copied())? } else { operand };
            ordered
                .extend((is_ordered && !graph.is_fed(operand) && !ordered.contains(&value)).then_some(value));
            arguments.extend((position >= first).then_some(value));
        }
        let gated = if awaited.is_empty() && ordered.len() == 1 {
            ordered.iter().copied().collect()
        } else {
            <_>::default()
        };
        for value in ordered {
            awaited.push(self.anchor(value)?);
        }
        let gate = (!awaited.is_empty()).then(|| self.all_of("start", awaited));
        Ok(Entry { arguments, gate, gated })
    }

    /// A node that runs exactly when a value is live.
    pub(crate) fn anchor(&mut self, value: Value) -> Outcome<NodeId> {
        Ok(if self.patch.node(value.node).is_switch() { self.identity(value, [])?.node } else { value.node })
    }

    /// A node that runs after all of `nodes`.
    pub(crate) fn all_of(&mut self, name: &str, mut nodes: Vec<NodeId>) -> NodeId {
        nodes.sort();
        nodes.dedup();
        match nodes[..] {
            [only] => only,
            _ => self.add(name, Node { controls: nodes.into(), ..Node::new("NoOp", []) }),
        }
    }

    /// Adds a node within the root's name.
    pub(crate) fn add(&mut self, name: &str, node: Node) -> NodeId {
        let name = format!("{}/{name}", self.patch.root_node().name);
        self.patch.add(node.named(name))
    }

    pub(crate) fn identity(
        &mut self,
        value: Value,
        after: impl IntoIterator<Item = NodeId>,
    ) -> Outcome<Value> {
        (self.patch.ty(value).dtype != DType::Unknown)
            .or_skip("the type of one of its values is not known")?;
        let identity = Node { controls: after.into_iter().collect(), ..Node::new("Identity", [value]) };
        Ok(self.patch.add(identity).result(0))
    }

    /// A name for a loop's frame that no other in the graph has.
    pub(crate) fn new_frame(&mut self, stem: &str) -> Attr {
        let mut name = Attr::from(stem);
        for suffix in 1.. {
            if self.surroundings.frames.insert(name.clone()) {
                break;
            }
            name = format!("{stem}_{suffix}").into();
        }
        name
    }

    /// Replaces the root with a copy of a function, which is passed its operands from `first` on.
    pub(crate) fn inline(&mut self, function: &FunctionRef, first: usize) -> Outcome {
        let root = self.patch.root_node();
        let callee = self.callee(function, first, 0..root.results.len())?;
        let entry = self.entry(first)?;
        let copy = callee.copy(self, &root.name, &entry)?;
        self.finish(copy.results, copy.end)
    }

    /// Replaces the root. Without `results`, what waited for it waits for `end`.
    pub(crate) fn finish(&mut self, mut results: Vec<Value>, end: Option<NodeId>) -> Outcome {
        let (graph, root) = (self.patch.graph(), self.patch.root());
        let is_awaited = graph.uses(root).iter().any(|edge| graph.used_value(edge).is_none());
        for (port, value) in results.iter_mut().enumerate() {
            // A node that takes over the root's name, feed or control edges must have no other meaning.
            let is_plain = self.patch.node(value.node).op == "Identity";
            if graph.get(value.node).is_some()
                || graph.is_fed(root.result(port))
                || !is_plain && (is_awaited || graph.is_pinned(root) && !graph.is_body())
            {
                *value = self.identity(*value, [])?;
            }
        }
        if results.is_empty() {
            self.add("end", Node { controls: end.into_iter().collect(), ..Node::new("NoOp", []) });
        }
        self.patch.replace(results);
        Ok(())
    }
}
