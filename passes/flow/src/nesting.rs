//! Which branches and loops of `Switch`, `Merge`, `Enter` and `Exit` each node is in.

use regraft_pass::prelude::*;

/// Placing a node takes a walk outward, so what lies deeper counts as tangled.
const MAX_DEPTH: usize = 256;

/// A place in the tree of a graph's branches and loops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Scope(usize);

impl Scope {
    /// Outside all branches and loops.
    pub(crate) const ROOT: Scope = Scope(0);
    /// After anything that does not nest, such as a `Merge` of unrelated values.
    pub(crate) const TANGLED: Scope = Scope(1);
}

/// How a scope is entered from its parent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Door {
    /// The body of a loop is the true side of its `LoopCond`.
    Branch {
        predicate: Value,
        side: u32,
    },
    Frame(Option<Attr>),
}

pub(crate) struct Nesting {
    /// By scope, but for the first two: its parent, its door and its depth.
    tree: Vec<Option<(Scope, Door, usize)>>,
    children: FxHashMap<(Scope, Door), Scope>,
    /// By node: the innermost scope of its inputs, and the scope of what waits for it.
    nodes: Vec<(Scope, Scope)>,
    /// The two sides of each `Switch`.
    sides: FxHashMap<Value, Scope>,
    /// The graph's nodes, each after its inputs.
    pub(crate) order: Vec<NodeId>,
}

impl Nesting {
    pub(crate) fn of(graph: &Graph) -> Result<Nesting> {
        let (children, sides, order) = Default::default();
        let nodes = vec![(Scope::ROOT, Scope::ROOT); graph.id_bound()];
        let mut nesting = Nesting { tree: vec![None, None], children, nodes, sides, order };
        let order = graph.topological_order()?;
        order.iter().for_each(|&id| nesting.nodes[id.index()] = nesting.place(graph, id));
        Ok(Nesting { order, ..nesting })
    }

    /// The scope in which a value is live.
    pub(crate) fn of_value(&self, graph: &Graph, value: Value) -> Scope {
        if graph.is_fed(value) {
            Scope::ROOT
        } else {
            self.sides.get(&value).copied().unwrap_or(self.after(value.node))
        }
    }

    /// The scope in which a node runs.
    pub(crate) fn runs_in(&self, id: NodeId) -> Scope {
        self.nodes[id.index()].0
    }

    /// The scope that a control edge from a node leads to.
    pub(crate) fn after(&self, id: NodeId) -> Scope {
        self.nodes[id.index()].1
    }

    pub(crate) fn door(&self, scope: Scope) -> Option<&Door> {
        self.tree[scope.0].as_ref().map(|(_, door, _)| door)
    }

    pub(crate) fn parent(&self, scope: Scope) -> Option<Scope> {
        self.tree[scope.0].as_ref().map(|&(parent, ..)| parent)
    }

    pub(crate) fn depth(&self, scope: Scope) -> usize {
        self.tree[scope.0].as_ref().map_or(0, |&(.., depth)| depth)
    }

    pub(crate) fn is_in_loop(&self, scope: Scope) -> bool {
        self.outward(scope).any(|scope| self.is_frame(scope))
    }

    fn is_frame(&self, scope: Scope) -> bool {
        matches!(self.door(scope), Some(Door::Frame(_)))
    }

    fn outward(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        std::iter::successors(Some(scope), |&scope| self.parent(scope))
    }

    fn place(&mut self, graph: &Graph, id: NodeId) -> (Scope, Scope) {
        let node = &graph[id];
        let forward = node.operands.iter().filter(|value| !graph[value.node].is_back_edge());
        let operands: Vec<_> = forward.map(|&value| self.of_value(graph, value)).collect();
        let controls = node.controls.iter().map(|&control| self.after(control));
        if node.is_merge() {
            let merged = match operands[..] {
                [only] => Some(only),
                [a, b] if self.are_opposite(a, b) => self.parent(a),
                _ => None,
            };
            // A Merge does not die with its controls, so they must run whenever it does.
            let merged = merged.filter(|&scope| controls.fold(scope, |a, b| self.innermost(a, b)) == scope);
            return (merged.unwrap_or(Scope::TANGLED), merged.unwrap_or(Scope::TANGLED));
        }
        let inner =
            operands.into_iter().chain(controls).reduce(|a, b| self.innermost(a, b)).unwrap_or(Scope::ROOT);
        let after = match (node.op.as_str(), &node.operands[..]) {
            _ if inner == Scope::TANGLED => inner,
            ("Switch" | "RefSwitch", &[_, predicate]) => {
                let predicate = source(graph, predicate);
                for side in 0..2 {
                    let scope = self.child(inner, Door::Branch { predicate, side });
                    self.sides.insert(Value { node: id, port: side }, scope);
                }
                inner
            }
            ("Enter" | "RefEnter", _) => {
                self.child(inner, Door::Frame(node.attrs.get("frame_name").cloned()))
            }
            ("Exit" | "RefExit", _) => {
                let frame = self.parent(inner).filter(|&frame| self.is_frame(frame));
                frame.and_then(|frame| self.parent(frame)).unwrap_or(Scope::TANGLED)
            }
            ("ControlTrigger" | "_SwitchN", _) => Scope::TANGLED,
            _ => inner,
        };
        (inner, after)
    }

    fn child(&mut self, parent: Scope, door: Door) -> Scope {
        let depth = self.depth(parent) + 1;
        if depth > MAX_DEPTH {
            return Scope::TANGLED;
        }
        *self.children.entry((parent, door.clone())).or_insert_with(|| {
            self.tree.push(Some((parent, door, depth)));
            Scope(self.tree.len() - 1)
        })
    }

    fn are_opposite(&self, a: Scope, b: Scope) -> bool {
        let (Some(Door::Branch { predicate: ours, .. }), Some(Door::Branch { predicate: theirs, .. })) =
            (self.door(a), self.door(b))
        else {
            return false;
        };
        a != b && ours == theirs && self.parent(a) == self.parent(b)
    }

    /// Where a node runs that needs both. Only an `Enter` leads into a loop.
    fn innermost(&self, a: Scope, b: Scope) -> Scope {
        let (outer, inner) = if self.depth(a) <= self.depth(b) { (a, b) } else { (b, a) };
        let met = self.outward(inner).find(|&scope| scope == outer || self.is_frame(scope));
        if met == Some(outer) { inner } else { Scope::TANGLED }
    }
}

/// The value that plain `Identity` nodes pass on.
fn source(graph: &Graph, mut value: Value) -> Value {
    while let Some(ops::Identity { input }) = ops::Identity::from_node(&graph[value.node])
        && graph[value.node].controls.is_empty()
        && !(graph.is_fed(value) || graph.ty(input).is_ref)
    {
        value = input;
    }
    value
}
