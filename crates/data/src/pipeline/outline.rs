//! Numbers a pipeline's nodes by their place, not by their names, which differ each time that Python builds it.

use std::sync::OnceLock;

use regraft_datasets::Place;
use regraft_ir::{Attr, Graph, Module, Name, Node, NodeId};
use regraft_ops::datasets::return_node;
use rustc_hash::FxHashMap;

/// Lower numbers are for the steps that no graph has.
const FIRST_NUMBER: usize = 16;

/// Saved positions rely on the numbers and on the fingerprint, so neither may change.
#[derive(Default)]
pub(crate) struct Outline {
    /// The nodes that the last step needs, breadth first.
    order: Vec<Place>,
    numbers: FxHashMap<Place, usize>,
    fingerprint: OnceLock<[u8; 32]>,
}

fn graph<'a>(module: &'a Module, function: Option<&Name>) -> &'a Graph {
    function.map_or(&module.main, |name| &module.functions[name].body)
}

/// A function's arguments, results and targets, then its other nodes with effects.
fn roots(module: &Module, name: &Name) -> Vec<NodeId> {
    let body = &module.functions[name].body;
    let mut acting: Vec<_> = body.nodes().filter(|(_, node)| regraft_pass::has_effect(node)).collect();
    acting.sort_by_key(|(_, node)| &node.name);
    body.interface().nodes().chain(acting.into_iter().map(|(id, _)| id)).collect()
}

impl Outline {
    pub(crate) fn of(module: &Module) -> Outline {
        let (mut outline, mut called) = (Outline::default(), rustc_hash::FxHashSet::default());
        let starts =
            return_node(&module.main).into_iter().chain(module.main.interface().initializers.iter().copied());
        starts.for_each(|id| outline.add((None, id)));
        for done in 0.. {
            let Some((function, id)) = outline.order.get(done).cloned() else { break };
            let node = &graph(module, function.as_ref())[id];
            node.predecessors().for_each(|id| outline.add((function.clone(), id)));
            for name in module.callees(node).into_iter().filter(|&name| called.insert(name)) {
                roots(module, name).into_iter().for_each(|id| outline.add((Some(name.clone()), id)));
            }
        }
        outline
    }

    fn add(&mut self, place: Place) {
        self.numbers.entry(place).or_insert_with_key(|place| {
            self.order.push(place.clone());
            FIRST_NUMBER + self.order.len() - 1
        });
    }

    /// `None` for a node that is not needed.
    pub(crate) fn number(&self, function: Option<&Name>, id: NodeId) -> Option<usize> {
        self.numbers.get(&(function.cloned(), id)).copied()
    }

    pub(crate) fn nodes<'a>(
        &'a self,
        module: &'a Module,
    ) -> impl Iterator<Item = (Option<&'a Name>, NodeId, &'a Node)> {
        self.order
            .iter()
            .map(|(function, id)| (function.as_ref(), *id, &graph(module, function.as_ref())[*id]))
    }

    /// A hash of the ops, their connections, settings and constants.
    pub(crate) fn fingerprint(&self, module: &Module) -> [u8; 32] {
        *self.fingerprint.get_or_init(|| {
            let mut hasher = Hasher(blake3::Hasher::new());
            for (function, _, node) in self.nodes(module) {
                hasher.bytes(if module.functions.contains_key(&node.op) { b"" } else { node.op.as_bytes() });
                let number = |id| self.number(function, id).unwrap_or(0) as u64;
                hasher
                    .numbers(node.operands.iter().flat_map(|value| [number(value.node), value.port.into()]));
                for (name, attr) in node.attrs.iter().filter(|(name, _)| {
                    !name.starts_with('_') && !matches!(name.as_str(), "metadata" | "shared_name")
                }) {
                    hasher.bytes(name.as_bytes());
                    hasher.attr(attr);
                }
            }
            hasher.0.finalize().into()
        })
    }
}

struct Hasher(blake3::Hasher);

impl Hasher {
    fn bytes(&mut self, bytes: &[u8]) {
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) {
        self.bytes(&Vec::from_iter(numbers.into_iter().flat_map(u64::to_le_bytes)));
    }

    fn attr(&mut self, attr: &Attr) {
        match attr {
            Attr::String(bytes) | Attr::Opaque(bytes) => self.bytes(bytes),
            Attr::Int(number) => self.numbers([*number as u64]),
            Attr::Float(number) => self.numbers([number.to_bits().into()]),
            Attr::Bool(flag) => self.numbers([u64::from(*flag)]),
            Attr::Type(dtype) => self.numbers([dtype.number() as u64]),
            Attr::List(items) => items.iter().for_each(|item| self.attr(item)),
            Attr::Tensor(tensor) => {
                self.numbers(tensor.dims().iter().map(|&size| size as u64));
                let stored = tensor.single().unwrap_or_else(|| (**tensor).clone());
                self.bytes(&stored.bytes().unwrap_or_default());
                stored.strings().unwrap_or_default().iter().for_each(|string| self.bytes(string));
            }
            // Shapes follow from the rest, and a function's nodes have their own turn.
            Attr::Shape(_) | Attr::Function(_) | Attr::Placeholder(_) => {}
        }
    }
}
