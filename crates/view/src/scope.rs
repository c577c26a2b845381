//! One group's members and the edges between them, with their places.

use indexmap::IndexMap;
use regraft_ir::{Graph, Module, NodeId, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::Tables;
use crate::card::{Card, Role, spelled_type};
use crate::layout::{Link, Point, Sketch};
use crate::tree::{self, Group, Member};

/// The widths of a letter in the page's two fonts, in tenths of a pixel.
const LETTER: usize = 73;
const SMALL_LETTER: usize = 61;

const MOST_LETTERS: usize = 32;

#[derive(PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Scope {
    key: String,
    size: Point,
    items: Vec<Item>,
    edges: Vec<Edge>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct Item {
    label: String,
    /// The op, or the number of nodes.
    kind: String,
    width: i32,
    at: Point,
    #[serde(flatten)]
    content: Content,
}

/// A position in one of the [`Tables`].
#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Node(usize),
    Scope(usize),
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct Edge {
    from: usize,
    to: usize,
    /// Empty for one that only orders.
    label: String,
    /// The label is at the middle one.
    bends: Vec<Point>,
}

struct Drawer<'a> {
    module: &'a Module,
    graph: &'a Graph,
    roles: FxHashMap<NodeId, Role>,
    tables: &'a mut Tables,
}

/// The position of the graph's outermost scope.
pub(crate) fn draw(module: &Module, graph: &Graph, tables: &mut Tables) -> usize {
    let interface = graph.interface();
    let inputs = interface.inputs.iter().map(|port| (port.value.node, Role::Input));
    let outputs = interface
        .outputs
        .iter()
        .map(|port| port.value.node)
        .chain(interface.targets.iter().map(|own| own.node));
    let roles = inputs.chain(outputs.map(|id| (id, Role::Output))).collect();
    Drawer { module, graph, roles, tables }.scope(&tree::of(graph))
}

/// Its two ends, if it is too long.
fn shortened(text: &str) -> String {
    let letters = Vec::from_iter(text.chars());
    match letters.len() {
        ..=MOST_LETTERS => text.into(),
        count => [&letters[..MOST_LETTERS / 2 - 1], &['…'], &letters[count - MOST_LETTERS / 2..]]
            .concat()
            .into_iter()
            .collect(),
    }
}

fn width(text: &str, letter: usize) -> i32 {
    (text.chars().count() * letter).div_ceil(10) as i32
}

impl Drawer<'_> {
    fn scope(&mut self, group: &Group<'_>) -> usize {
        let mut items = Vec::from_iter(group.members.iter().map(|member| self.item(member)));
        let mut edges = self.edges(group);
        let link = |edge: &Edge| Link {
            from: edge.from,
            to: edge.to,
            label_width: width(&edge.label, SMALL_LETTER),
        };
        let sketch = Sketch {
            widths: items.iter().map(|item| item.width).collect(),
            links: edges.iter().map(link).collect(),
        };
        let layout = self.tables.layouts.of(sketch);
        items.iter_mut().zip(&layout.centres).for_each(|(item, &at)| item.at = at);
        edges.iter_mut().zip(&layout.bends).for_each(|(edge, bends)| edge.bends = bends.clone());
        self.tables.scopes.insert_full(Scope { key: group.key.clone(), size: layout.size, items, edges }).0
    }

    fn item(&mut self, member: &Member<'_>) -> Item {
        let (kind, content) = match *member {
            Member::Node(id, _) => {
                let card = Card::of(self.module, self.graph, id, self.roles.get(&id).copied());
                (shortened(&self.graph[id].op), Content::Node(self.tables.nodes.insert_full(card).0))
            }
            Member::Group(ref group) => {
                let mut count = 0;
                member.for_each_node(&mut |_| count += 1);
                (format!("{count} nodes"), Content::Scope(self.scope(group)))
            }
        };
        let label = shortened(member.label());
        Item {
            width: 24 + width(&label, LETTER).max(width(&kind, SMALL_LETTER)),
            label,
            kind,
            at: [0, 0],
            content,
        }
    }

    /// One for each two members of which the second needs the first.
    fn edges(&self, group: &Group<'_>) -> Vec<Edge> {
        let mut owners = IndexMap::<NodeId, usize>::new();
        for (at, member) in group.members.iter().enumerate() {
            member.for_each_node(&mut |id| _ = owners.insert(id, at));
        }
        let mut carried = IndexMap::<_, (Option<Value>, FxHashSet<Value>)>::new();
        for (&id, &to) in &owners {
            let node = &self.graph[id];
            let operands = node.operands.iter().map(|&value| (value.node, Some(value)));
            for (source, value) in operands.chain(node.controls.iter().map(|&id| (id, None))) {
                if let Some(&from) = owners.get(&source).filter(|&&from| from != to) {
                    let (first, all) = carried.entry((from, to)).or_default();
                    *first = first.or(value);
                    all.extend(value);
                }
            }
        }
        let edge = |((from, to), (first, all)): (_, (Option<Value>, FxHashSet<Value>))| {
            let ty = first.and_then(|value| self.graph[value.node].results.get(value.port as usize));
            let label = match all.len() {
                ..2 => ty.map(|ty| shortened(&spelled_type(ty))).unwrap_or_default(),
                count => format!("{count} tensors"),
            };
            Edge { from, to, label, bends: Vec::new() }
        };
        carried.into_iter().map(edge).collect()
    }
}
