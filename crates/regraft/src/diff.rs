//! What differs between two modules, apart from order, default attributes and the encoding of tensors.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use regraft_ir::text::print_attr;
use regraft_ir::{Attr, Attrs, Graph, Module, Name, Node, NodeId, Port, Result, Type, printable};
use regraft_ops::{Signature, signature};
use regraft_pass::is_variable;
use serde::Serialize;

use crate::Gap;

/// A node, a function or a graph's own properties that only one module has, or that both have differently.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Which of those it is.
    pub change: DiffKind,
    /// The function concerned, unless it is the main graph.
    pub function: Option<String>,
    /// The node concerned, unless it is the graph or function as a whole.
    pub node: Option<String>,
    /// The node's op and operands, in the second module if it is there.
    pub summary: Option<String>,
    /// For what both modules have, the parts that differ.
    pub parts: Vec<DiffPart>,
}

/// Which of two modules have a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DiffKind {
    /// Only the first.
    Removed,
    /// Only the second.
    Added,
    /// Both.
    Changed,
}

/// One part of a [`Difference`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffPart {
    /// Such as `op`, `operands` or `attribute padding`.
    pub part: String,
    /// What the first module has. A tensor is given by its type.
    pub before: Option<String>,
    /// What the second module has.
    pub after: Option<String>,
    /// For two tensors, how far they are apart.
    pub gap: Option<Gap>,
}

/// Matches nodes and functions by name, and lists those that differ: the main graph first, then by name.
/// Fails only if a variable's saved value cannot be read.
pub fn diff(before: &Module, after: &Module) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    let mut parts = Parts::default();
    let [old, new] = [before, after].map(|module| module.versions.clone().unwrap_or_default());
    parts.text("producer version", old.producer.to_string(), new.producer.to_string());
    parts.text("oldest consumer version", old.min_consumer.to_string(), new.min_consumer.to_string());
    // A GraphDef cannot state an interface, so the lack of one is no difference.
    if [before, after].iter().all(|module| module.main.interface().nodes().next().is_some()) {
        parts.interfaces(&before.main, &after.main);
    }
    found.extend(parts.into_difference(None, None));
    graphs(None, &before.main, &after.main, &mut found, |old, new, parts| {
        let saved = |module: &Module, node| match &module.saved {
            Some(saved) if is_variable(node) => Ok(saved.value(node)?.map(Attr::from)),
            _ => Result::Ok(None),
        };
        parts.attr("saved value".into(), saved(before, old)?.as_ref(), saved(after, new)?.as_ref());
        Ok(())
    })?;

    for name in before.functions.keys().chain(after.functions.keys()).collect::<BTreeSet<_>>() {
        match (before.functions.get(name), after.functions.get(name)) {
            (Some(old), Some(new)) => {
                let mut parts = Parts::default();
                parts.interfaces(&old.body, &new.body);
                parts.attrs([(&old.attrs, None), (&new.attrs, None)]);
                found.extend(parts.into_difference(Some(name), None));
                graphs(Some(name), &old.body, &new.body, &mut found, |_, _, _| Ok(()))?;
            }
            (Some(_), None) => found.push(Difference::new(DiffKind::Removed, Some(name), None)),
            _ => found.push(Difference::new(DiffKind::Added, Some(name), None)),
        }
    }
    Ok(found)
}

fn graphs<'a>(
    function: Option<&Name>,
    before: &'a Graph,
    after: &'a Graph,
    found: &mut Vec<Difference>,
    also: impl Fn(&'a Node, &'a Node, &mut Parts) -> Result<()>,
) -> Result<()> {
    let mut pairs = BTreeMap::<&Name, [Option<NodeId>; 2]>::new();
    for (side, graph) in [before, after].into_iter().enumerate() {
        graph.nodes().for_each(|(id, node)| pairs.entry(&node.name).or_default()[side] = Some(id));
    }
    for pair in pairs.into_values() {
        found.extend(match pair {
            [Some(old), Some(id)] => {
                let (old, new, mut parts) = (&before[old], &after[id], Parts::default());
                parts.text("op", old.op.to_string(), new.op.to_string());
                parts.text("operands", operands(before, old), operands(after, new));
                parts.text("controls", controls(before, old), controls(after, new));
                parts.text("device", old.device.to_string(), new.device.to_string());
                parts.attrs([old, new].map(|node| (&node.attrs, signature(&node.op))));
                also(old, new, &mut parts)?;
                parts.into_difference(function, Some((after, id)))
            }
            [Some(id), None] => Some(Difference::new(DiffKind::Removed, function, Some((before, id)))),
            [None, id] => id.map(|id| Difference::new(DiffKind::Added, function, Some((after, id)))),
        });
    }
    Ok(())
}

fn operands(graph: &Graph, node: &Node) -> String {
    node.operands.iter().map(|&value| graph.value_name(value)).collect::<Vec<_>>().join(", ")
}

fn controls(graph: &Graph, node: &Node) -> String {
    let names: BTreeSet<_> = node.controls.iter().map(|&id| graph[id].name.as_str()).collect();
    Vec::from_iter(names).join(", ")
}

#[derive(Default)]
struct Parts(Vec<DiffPart>);

impl Parts {
    fn text(&mut self, part: &str, before: String, after: String) {
        if before != after {
            let [before, after] = [before, after].map(|text| Some(text).filter(|text| !text.is_empty()));
            self.0.push(DiffPart { part: part.into(), before, after, gap: None });
        }
    }

    fn attr(&mut self, part: String, before: Option<&Attr>, after: Option<&Attr>) {
        let gap = match (before, after) {
            _ if before == after => return,
            (Some(Attr::Tensor(old)), Some(Attr::Tensor(new))) => {
                let Some(gap) = Gap::between(old, new, 0.0) else { return };
                Some(gap)
            }
            _ => None,
        };
        let show = |attr: &Attr| match attr {
            Attr::Tensor(tensor) => Type::of_tensor(tensor).to_string(),
            _ => print_attr(attr),
        };
        self.0.push(DiffPart { part, before: before.map(show), after: after.map(show), gap });
    }

    fn attrs(&mut self, sides: [(&Attrs, Option<&Signature>); 2]) {
        let names = sides.iter().flat_map(|(attrs, _)| attrs.iter()).map(|(name, _)| name);
        for name in names.collect::<BTreeSet<_>>() {
            let [old, new] =
                sides.map(|(attrs, signature)| attrs.get(name).or_else(|| signature?.default(name)));
            if old != new {
                self.attr(format!("attribute {name}"), old, new);
            }
        }
    }

    fn interfaces(&mut self, before: &Graph, after: &Graph) {
        for ((part, old), (_, new)) in interface(before).into_iter().zip(interface(after)) {
            self.text(part, old, new);
        }
    }

    fn into_difference(self, function: Option<&Name>, node: Option<(&Graph, NodeId)>) -> Option<Difference> {
        (!self.0.is_empty())
            .then(|| Difference { parts: self.0, ..Difference::new(DiffKind::Changed, function, node) })
    }
}

fn interface(graph: &Graph) -> [(&'static str, String); 4] {
    // Callers know a function's arguments and results by position.
    let list = |mut items: Vec<String>, is_ordered: bool| {
        if !is_ordered {
            items.sort();
        }
        items.join(", ")
    };
    let port = |Port { key, value }: &Port| match graph.value_name(*value) {
        name if name == key.strip_suffix(":0").unwrap_or(key) => name,
        name => format!("{name} as {key}"),
    };
    let (interface, name) = (graph.interface(), |id: NodeId| graph[id].name.to_string());
    [
        ("inputs", list(interface.inputs.iter().map(port).collect(), graph.is_body())),
        ("outputs", list(interface.outputs.iter().map(port).collect(), graph.is_body())),
        ("targets", list(interface.targets.iter().map(|target| name(target.node)).collect(), false)),
        ("initializers", list(interface.initializers.iter().copied().map(name).collect(), false)),
    ]
}

impl Difference {
    fn new(change: DiffKind, function: Option<&Name>, node: Option<(&Graph, NodeId)>) -> Difference {
        let summary = node.map(|(graph, id)| match &graph[id] {
            node if let Some(tensor) = node.literal() => format!("Const {}", Type::of_tensor(tensor)),
            node if node.operands.is_empty() => node.op.to_string(),
            node => format!("{}({})", node.op, operands(graph, node)),
        });
        let node = node.map(|(graph, id)| graph[id].name.to_string());
        Difference { change, function: function.map(Name::to_string), node, summary, parts: Vec::new() }
    }
}

/// A line that starts with `-`, `+` or `~`, and an indented one for each part.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.change {
            DiffKind::Removed => '-',
            DiffKind::Added => '+',
            DiffKind::Changed => '~',
        };
        let summary = self.summary.as_deref().unwrap_or_default();
        let subject = match (&self.function, &self.node) {
            (None, None) => "the graph".into(),
            (Some(function), None) => format!("function @{function}"),
            (None, Some(node)) => format!("{node} = {summary}"),
            (Some(function), Some(node)) => format!("@{function} {node} = {summary}"),
        };
        write!(f, "{sign} {}", printable(&subject))?;
        for DiffPart { part, before, after, gap } in &self.parts {
            let [before, after] = [before, after].map(|text| text.as_deref().unwrap_or("(none)"));
            let detail = gap.as_ref().map_or_else(|| format!("{before} -> {after}"), Gap::to_string);
            write!(f, "\n    {}", printable(&format!("{part}: {detail}")))?;
        }
        Ok(())
    }
}
