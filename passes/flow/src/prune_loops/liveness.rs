//! Which nodes, arguments and results matter, found in one walk over the whole module.

use regraft_pass::prelude::*;

use crate::CallKind;
use crate::families::{Family, Host, graph_of};
use crate::signature::ORIGINAL_STATE;
use crate::site::Surroundings;

/// By position, what a family's signature needs.
pub(super) struct Needed {
    pub(super) arguments: Vec<bool>,
    pub(super) results: Vec<bool>,
}

impl Needed {
    pub(super) fn is_all(&self) -> bool {
        self.arguments.iter().chain(&self.results).all(|&is_needed| is_needed)
    }
}

pub(super) struct Liveness {
    /// In the order of the families.
    pub(super) signatures: Vec<Needed>,
    /// By [`NodeId::index`], in each graph that has a family's node or is a family's function.
    pub(super) nodes: FxHashMap<Host, Vec<bool>>,
    /// The positions of the arguments that a call must wait for, even if it does not take them.
    pub(super) awaited: FxHashMap<(Host, NodeId), Vec<usize>>,
}

/// Graphs and families go by their numbers.
#[derive(Clone, Copy)]
enum Need {
    Node(usize, NodeId),
    Value(usize, Value),
    Argument(usize, usize),
    Result(usize, usize),
}

/// What a node is to a family.
#[derive(Clone, Copy)]
enum Part {
    Site(usize),
    Argument(usize, usize),
}

struct Walk<'m> {
    module: &'m Module,
    families: &'m [Family],
    numbers: FxHashMap<Host, usize>,
    graphs: Vec<&'m Graph>,
    parts: FxHashMap<(usize, NodeId), Part>,
    runs: Vec<Vec<bool>>,
    signatures: Vec<Needed>,
    pending: Vec<Need>,
}

impl Liveness {
    /// `None` if every signature is needed in full.
    pub(super) fn of(module: &Module, families: &[Family]) -> Result<Option<Liveness>> {
        let mut walk = Walk::new(module, families);
        walk.need_roots();
        walk.drain();
        walk.need_one_of_each();
        let awaited = walk.need_orderings()?;
        walk.drain();
        let Walk { numbers, mut runs, signatures, .. } = walk;
        let nodes = numbers.into_iter().map(|(host, at)| (host, std::mem::take(&mut runs[at]))).collect();
        Ok((!signatures.iter().all(Needed::is_all)).then_some(Liveness { signatures, nodes, awaited }))
    }
}

impl<'m> Walk<'m> {
    fn new(module: &'m Module, families: &'m [Family]) -> Self {
        let (mut numbers, mut graphs, mut parts) = (FxHashMap::default(), Vec::new(), FxHashMap::default());
        let mut number = |host: Host| {
            *numbers.entry(host).or_insert_with_key(|host| {
                graphs.push(graph_of(module, host));
                graphs.len() - 1
            })
        };
        let mut signatures = Vec::new();
        for (index, family) in families.iter().enumerate() {
            for (host, id) in &family.sites {
                parts.insert((number(host.clone()), *id), Part::Site(index));
            }
            for name in family.functions() {
                let graph = number(Some(name.clone()));
                for (position, port) in module.functions[name].body.interface().inputs.iter().enumerate() {
                    parts.insert((graph, port.value.node), Part::Argument(index, position));
                }
            }
            let ir::Interface { inputs, outputs, .. } = family.interface(module);
            signatures
                .push(Needed { arguments: vec![false; inputs.len()], results: vec![false; outputs.len()] });
        }
        let runs = graphs.iter().map(|graph| vec![false; graph.id_bound()]).collect();
        Walk { module, families, numbers, graphs, parts, runs, signatures, pending: Vec::new() }
    }

    fn need_roots(&mut self) {
        let mut returns_to = vec![None; self.graphs.len()];
        for (index, family) in self.families.iter().enumerate() {
            family.bodies.iter().for_each(|name| returns_to[self.numbers[&Some(name.clone())]] = Some(index));
            let is_from_python = |(host, id): &(Host, NodeId)| {
                graph_of(self.module, host)[*id].attrs.get(ORIGINAL_STATE).is_some()
            };
            if family.kind == CallKind::Loop && family.sites.iter().any(is_from_python) {
                let count = self.signatures[index].arguments.len().min(2);
                self.pending.extend((0..count).map(|position| Need::Argument(index, position)));
            }
        }
        for (at, family) in returns_to.into_iter().enumerate() {
            let (graph, interface) = (self.graphs[at], self.graphs[at].interface());
            let is_observable = |node: &Node| {
                node.op != Node::ARGUMENT
                    && has_effect(node)
                    && ops::effects(self.module, node).is_observable()
            };
            let effects: Vec<_> =
                graph.nodes().filter(|(_, node)| is_observable(node)).map(|(id, _)| id).collect();
            let targets = interface.targets.iter().map(|target| target.node);
            self.pending.extend(effects.iter().copied().chain(targets.clone()).map(|id| Need::Node(at, id)));
            match family {
                Some(family) => {
                    let results = results_that_run(graph, effects).into_iter();
                    self.pending.extend(results.map(|position| Need::Result(family, position)));
                }
                None => self.pending.extend(interface.outputs.iter().map(|port| Need::Value(at, port.value))),
            }
            // What callers name must keep its number.
            let mut named: Vec<_> = interface.kept.iter().map(|&id| (id, graph[id].results.len())).collect();
            if !graph.is_body() {
                let whole = targets.chain(interface.initializers.iter().copied());
                named.extend(whole.map(|id| (id, graph[id].results.len())));
                let ports = interface.inputs.iter().chain(&interface.outputs);
                named.extend(ports.map(|port| (port.value.node, port.value.port as usize + 1)));
                named.extend(
                    graph.nodes().filter(|(id, _)| graph.uses(*id).is_empty()).map(|(id, _)| (id, 0)),
                );
            }
            for (id, count) in named {
                self.pending.push(Need::Node(at, id));
                self.pending.extend((0..count).map(|port| Need::Value(at, id.result(port))));
            }
        }
    }

    /// Before TensorFlow 1.12, an `If` must have an argument and a result.
    fn need_one_of_each(&mut self) {
        for (index, family) in self.families.iter().enumerate() {
            let is_if = |(host, id): &(Host, NodeId)| {
                self.runs[self.numbers[host]][id.index()] && graph_of(self.module, host)[*id].op == "If"
            };
            if !family.sites.iter().any(is_if) {
                continue;
            }
            let lacks = |needed: &[bool]| !needed.is_empty() && !needed.contains(&true);
            self.pending.extend(lacks(&self.signatures[index].results).then_some(Need::Result(index, 0)));
            self.drain();
            self.pending.extend(lacks(&self.signatures[index].arguments).then_some(Need::Argument(index, 0)));
            self.drain();
        }
    }

    /// An operand also puts a call in a branch, in a frame or after an effect.
    fn need_orderings(&mut self) -> Result<FxHashMap<(Host, NodeId), Vec<usize>>> {
        let (mut awaited, mut surroundings) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        for (index, family) in self.families.iter().enumerate() {
            let arguments = &self.signatures[index].arguments;
            let unused: Vec<_> = (0..arguments.len()).filter(|&position| !arguments[position]).collect();
            if family.kind == CallKind::Loop && unused.len() == arguments.len() {
                self.pending.extend(unused.first().map(|&position| Need::Argument(index, position)));
            }
            for (host, id) in family.sites.iter().filter(|_| !unused.is_empty()) {
                let (at, graph) = (self.numbers[host], graph_of(self.module, host));
                if let std::collections::hash_map::Entry::Vacant(entry) = surroundings.entry(at) {
                    entry.insert(Surroundings::of(graph, self.module, &graph.topological_order()?));
                }
                let writes = ops::effects(self.module, &graph[*id]).writes;
                for &position in &unused {
                    let value = graph[*id].operands[family.first_argument() + position];
                    if graph.is_fed(value) || !surroundings[&at].must_wait(*id, writes, value.node) {
                        continue;
                    }
                    if graph[value.node].is_switch() {
                        self.pending.push(Need::Argument(index, position));
                    } else {
                        self.pending.push(Need::Node(at, value.node));
                        awaited.entry((host.clone(), *id)).or_default().push(position);
                    }
                }
            }
        }
        Ok(awaited)
    }

    fn drain(&mut self) {
        let is_new = |flag: &mut bool| !std::mem::replace(flag, true);
        while let Some(need) = self.pending.pop() {
            match need {
                Need::Node(at, id) if is_new(&mut self.runs[at][id.index()]) => self.need_inputs(at, id),
                Need::Value(at, value) => {
                    self.pending.push(Need::Node(at, value.node));
                    if let Some(&Part::Site(index)) = self.parts.get(&(at, value.node)) {
                        self.pending.push(Need::Result(index, value.port as usize));
                    }
                }
                Need::Argument(index, position)
                    if is_new(&mut self.signatures[index].arguments[position]) =>
                {
                    let family = &self.families[index];
                    for (host, id) in &family.sites {
                        let at = self.numbers[host];
                        let operand = self.graphs[at][*id].operands[family.first_argument() + position];
                        self.pending.push(Need::Value(at, operand));
                    }
                    self.pending
                        .extend((family.kind == CallKind::Loop).then_some(Need::Result(index, position)));
                }
                Need::Result(index, position) if is_new(&mut self.signatures[index].results[position]) => {
                    let family = &self.families[index];
                    for name in &family.bodies {
                        let at = self.numbers[&Some(name.clone())];
                        self.pending
                            .push(Need::Value(at, self.graphs[at].interface().outputs[position].value));
                    }
                    self.pending
                        .extend((family.kind == CallKind::Loop).then_some(Need::Argument(index, position)));
                }
                _ => {}
            }
        }
    }

    fn need_inputs(&mut self, at: usize, id: NodeId) {
        let node = &self.graphs[at][id];
        let operands = match self.parts.get(&(at, id)) {
            Some(&Part::Site(index)) => &node.operands[..self.families[index].first_argument()],
            Some(&Part::Argument(index, position)) => {
                return self.pending.push(Need::Argument(index, position));
            }
            None => &node.operands,
        };
        self.pending.extend(operands.iter().map(|&value| Need::Value(at, value)));
        self.pending.extend(node.controls.iter().map(|&control| Need::Node(at, control)));
    }
}

/// The results that follow an effect which no target does. Once TensorFlow has copied the function in, they are
/// all that makes it run.
fn results_that_run(body: &Graph, mut effects: Vec<NodeId>) -> Vec<usize> {
    let covered = body.needed_by(body.interface().targets.iter().map(|target| target.node));
    effects.retain(|id| !covered[id.index()]);
    let follows = super::downstream(body, effects);
    let outputs = body.interface().outputs.iter().enumerate();
    outputs.filter(|(_, port)| follows[port.value.node.index()]).map(|(position, _)| position).collect()
}
