mod branches;
mod loops;
mod outline;

use std::cmp::Reverse;
use std::rc::Rc;

use regraft_pass::prelude::ir::{Function, FunctionRef};
use regraft_pass::prelude::*;

use crate::nesting::{Nesting, Scope};

/// Turns conditionals and loops of `Switch`, `Merge`, `Enter` and `Exit` into `If` and `While` with functions.
///
/// It works from the innermost outward, on what the outputs, targets and initializers need. Each `Merge` of a
/// conditional and each `Exit` becomes an `Identity` of the same name. What cannot be raised stays as it is,
/// with a notice: see docs/control-flow.md. The new ops need `--target tf-1.15` or later.
#[derive(Deserialize, Describe)]
struct RaiseControlFlow;

inventory::submit! { PassInfo::module::<RaiseControlFlow>("raise-control-flow") }

impl Pass for RaiseControlFlow {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let has_merge = |graph: &Graph| graph.nodes().any(|(_, node)| node.is_merge());
        let graphs = cx.module().graphs().filter(|(_, graph)| has_merge(graph));
        for function in graphs.map(|(name, _)| name.cloned()).collect::<Vec<_>>() {
            cx.infer_types()?;
            raise_all(cx, function.as_ref())?;
        }
        Ok(())
    }
}

fn raise_all(cx: &mut Context<'_>, function: Option<&Name>) -> Result<()> {
    let (mut tried, mut left) = (FxHashSet::default(), Vec::new());
    loop {
        let module = cx.module();
        let survey = Survey::of(module, function.map_or(&module.main, |name| &module.functions[name].body))?;
        let mut found = None;
        for (end, ends) in survey.candidates() {
            if !tried.insert(end) {
                continue;
            }
            let raised = match survey.nesting.after(end) {
                Scope::TANGLED => {
                    skip("it is not part of properly nested branches and loops, or follows such a part")
                }
                _ if survey.graph[end].is_merge() => branches::raise(&survey, end, &ends),
                _ => {
                    tried.extend(&*ends);
                    loops::raise(&survey, &ends)
                }
            };
            match raised {
                Ok(raised) => {
                    found = Some(raised);
                    break;
                }
                Err(Declined::Skipped(reason)) => left.push((end, reason)),
                Err(Declined::Failed(error)) => return Err(error),
            }
        }
        let Some(raised) = found else { break };
        raised.apply(cx, function)?;
    }
    cx.edit(function, |editor| {
        left.retain(|(id, _)| editor.graph().get(*id).is_some_and(Node::is_control_flow));
        if let Some((id, reason)) = left.first() {
            let (name, more) = (&editor.graph()[*id].name, left.len() - 1);
            let others = if more == 0 { String::new() } else { format!(" (and {more} more)") };
            editor.notice(format!("`{name}` is not raised: {reason}{others}"));
        }
        left.into_iter().try_for_each(|(id, reason)| editor.rewrite(id, |_| skip(reason)).map(drop))
    })
}

/// What is known of a graph between two changes.
struct Survey<'a> {
    module: &'a Module,
    graph: &'a Graph,
    nesting: Nesting,
    in_call: Vec<bool>,
    in_setup: Vec<bool>,
}

impl<'a> Survey<'a> {
    fn of(module: &'a Module, graph: &'a Graph) -> Result<Survey<'a>> {
        let interface = graph.interface();
        let in_call = if graph.is_body() {
            let effects = graph.nodes().filter(|(_, node)| has_effect(node)).map(|(id, _)| id);
            graph.needed_by(interface.nodes().chain(effects))
        } else {
            graph.needed_by_call()
        };
        let in_setup = graph.needed_by(interface.initializers.iter().chain(&interface.kept).copied());
        Ok(Survey { module, graph, nesting: Nesting::of(graph)?, in_call, in_setup })
    }

    /// When a node runs. One `If` or `While` may stand only for nodes that agree on it.
    fn occasions(&self, id: NodeId) -> (bool, bool) {
        (self.in_call[id.index()], self.in_setup[id.index()])
    }

    fn runs(&self, id: NodeId) -> bool {
        self.occasions(id) != (false, false)
    }

    /// The nodes that end a conditional or a loop, innermost first, each with all that end the same scopes.
    fn candidates(&self) -> impl Iterator<Item = (NodeId, Rc<[NodeId]>)> {
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for &id in self.nesting.order.iter().filter(|&&id| self.runs(id)) {
            let node = &self.graph[id];
            let heads_loop = node.operands.iter().any(|value| self.graph[value.node].is_back_edge());
            if node.is_merge() && !heads_loop || matches!(node.op.as_str(), "Exit" | "RefExit") {
                let sides = node.operands.iter().map(|&value| self.nesting.of_value(self.graph, value));
                groups.entry((node.is_merge(), sides.min().unwrap_or(Scope::TANGLED))).or_default().push(id);
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|&((is_merge, scope), _)| (Reverse(self.nesting.depth(scope)), scope, is_merge));
        groups.into_iter().flat_map(|(_, ends)| {
            let shared = Rc::<[_]>::from(&ends[..]);
            ends.into_iter().map(move |end| (end, shared.clone()))
        })
    }

    /// `roots` and all that they depend on, by way of the nodes that `passes`.
    fn upstream(
        &self,
        roots: impl Iterator<Item = NodeId>,
        passes: impl Fn(NodeId) -> bool,
    ) -> FxHashSet<NodeId> {
        let (mut stack, mut seen) = (roots.collect::<Vec<_>>(), FxHashSet::default());
        while let Some(id) = stack.pop() {
            if passes(id) && seen.insert(id) {
                stack.extend(self.graph[id].predecessors());
            }
        }
        seen
    }

    /// Checks that the new node may stand for the `copied` nodes of `scopes`, and finds what it leaves over.
    fn conclude(&self, mut raised: Raised, copied: &FxHashSet<NodeId>, scopes: &[Scope]) -> Outcome<Raised> {
        let (graph, nesting) = (self.graph, &self.nesting);
        let unfed =
            raised.node.operands.iter().filter(|&&value| !graph.is_fed(value)).map(|value| value.node);
        let ends: FxHashSet<_> = raised.ends.iter().map(|&(id, _)| id).collect();
        // A later iteration of a loop around it may well take its results.
        let upstream =
            self.upstream(unfed.chain(raised.node.controls.iter().copied()), |id| !graph[id].is_back_edge());
        upstream.is_disjoint(&ends).or_skip("one of its inputs depends on one of its results")?;

        let is_within = |id: NodeId| {
            let side = graph[id].is_switch().then(|| nesting.of_value(graph, id.result(0)));
            [nesting.runs_in(id), nesting.after(id)]
                .into_iter()
                .chain(side)
                .any(|scope| scopes.contains(&scope))
        };
        let is_root = |id: NodeId| {
            graph.is_pinned(id) || graph.is_body() && has_effect(&graph[id]) && !copied.contains(&id)
        };
        raised.remains = graph
            .nodes()
            .map(|(id, _)| id)
            .filter(|&id| is_within(id) && !is_root(id) && !ends.contains(&id))
            .collect();

        // What other nodes still need stays beside its copy, and so would run twice.
        let others = graph.nodes().map(|(id, _)| id).filter(|id| !raised.remains.contains(id));
        let stays =
            self.upstream(others.filter(|&id| graph.is_body() || self.runs(id)), |id| !ends.contains(&id));
        let impure = || copied.iter().copied().filter(|&id| !ops::effects(self.module, &graph[id]).is_pure());
        if let Some(id) = impure().filter(|id| stays.contains(id)).min() {
            return skip(format!("`{}` would run twice, since something else needs it too", graph[id].name));
        }
        if impure().next().is_none() {
            raised.node.op = format!("Stateless{}", raised.node.op).into();
        }
        Ok(raised)
    }
}

/// An `If` or a `While` that is ready to take the place of some nodes.
struct Raised {
    /// It lacks its functions.
    node: Node,
    /// Each with the attribute that is to name it.
    functions: Vec<(&'static str, Function)>,
    /// The nodes that its results stand for, with the ports of those.
    ends: Vec<(NodeId, usize)>,
    /// The old nodes, which go unless something else needs them.
    remains: FxHashSet<NodeId>,
}

impl Raised {
    fn apply(mut self, cx: &mut Context<'_>, function: Option<&Name>) -> Result<()> {
        let (module, root) = (cx.module(), self.ends[0].0);
        let first = &function.map_or(&module.main, |name| &module.functions[name].body)[root].name;
        let scope = first.rsplit_once('/').map_or(first.as_str(), |(scope, _)| scope);
        let stem: String = scope.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        self.node.name = format!("{scope}/{}", self.node.op).into();
        let mut functions = Vec::new();
        for (attr, function) in self.functions {
            let mut name = Name::from(format!("{attr}_of_{stem}"));
            for suffix in 1.. {
                if !module.functions.contains_key(&name) {
                    break;
                }
                name = format!("{attr}_of_{stem}_{suffix}").into();
            }
            self.node.attrs.insert(attr, FunctionRef { name: name.clone(), attrs: Attrs::new() });
            functions.push((name, function));
        }
        let mut is_in_scope = false;
        cx.edit(function, |editor| {
            is_in_scope = self
                .remains
                .iter()
                .chain(self.ends.iter().map(|(id, _)| id))
                .all(|&id| editor.is_in_scope(id));
            Ok(())
        })?;
        if !is_in_scope {
            return Ok(());
        }
        cx.module_mut().functions.extend(functions);
        cx.edit(function, |editor| {
            editor.rewrite(root, |patch| {
                patch.order_by_hand();
                let raised = patch.add(self.node);
                for (id, port) in self.ends {
                    let end = patch.node_mut(id);
                    end.results.truncate(1);
                    end.attrs = [("T", end.results[0].dtype)].into_iter().collect();
                    (end.op, end.operands) = ("Identity".into(), [raised.result(port)].into_iter().collect());
                }
                Ok(())
            })?;
            let others = editor.graph().nodes().map(|(id, _)| id).filter(|id| !self.remains.contains(id));
            let needed = editor.graph().needed_by(others);
            editor.retain(|id| needed[id.index()])
        })
    }
}
