//! Writes the text form's statements.

use std::collections::BTreeMap;
use std::fmt::Write;

use regraft_tensor::Bytes;
use rustc_hash::FxHashSet;

use super::attr::{write_attr, write_attrs, write_attrs_with};
use super::complete::{argument, essential_attrs};
use super::scan::{Span, write_name, write_string};
use super::tensor::write_literal;
use super::types::write_type;
use super::{FORMAT_VERSION, USUAL_VERSIONS, separated};
use crate::{
    Attr, Attrs, Diagnostic, Function, Graph, Module, Name, Node, NodeId, Port, Semantics, Type, Value,
    Versions,
};

/// A part of a node's line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark<'a> {
    /// The op's name.
    Op,
    /// The operand at this position.
    Operand(usize),
    /// The value of the attribute of this name.
    Attr(&'a str),
    /// The result types.
    Results,
}

/// Writes a module so that [`parse`](super::parse), with the same `semantics`, restores it.
///
/// The values of its variables are not part of the text.
pub fn print(module: &Module, semantics: &dyn Semantics) -> String {
    let mut out = format!("regraft {FORMAT_VERSION}\n");
    match &module.versions {
        Some(versions) if *versions == USUAL_VERSIONS => {}
        Some(versions) => write_versions(&mut out, versions),
        None => out.push_str("versions none\n"),
    }
    out.push_str("\ngraph @main");
    write_graph(&mut out, &module.main, None, semantics);
    for (name, function) in &module.functions {
        out.push_str("\nfunction @");
        write_name(&mut out, name);
        write_graph(&mut out, &function.body, Some(function), semantics);
    }
    out.push_str(if module.carried.is_empty() { "" } else { "\n" });
    write_carried(&mut out, "", &module.carried);
    out
}

/// One node's line, with its attributes and without what is only carried. It is for people, and is not read back.
pub fn print_node(graph: &Graph, id: NodeId) -> String {
    let mut out = String::new();
    write_node(&mut out, graph, &for_people(&graph[id], Mark::Op), false, Mark::Op);
    out
}

/// One attribute's value.
pub fn print_attr(attr: &Attr) -> String {
    let mut out = String::new();
    write_attr(&mut out, attr);
    out
}

/// Makes an error name a node and show its line, with `label` under the part that is marked.
///
/// A part that the node lacks is marked at its op.
pub fn show_node(
    error: Diagnostic,
    graph: &Graph,
    id: NodeId,
    mark: Mark<'_>,
    label: impl Into<String>,
) -> Diagnostic {
    let mut line = String::new();
    let span = write_node(&mut line, graph, &for_people(&graph[id], mark), false, mark);
    error.at_node(graph[id].name.clone()).showing(&line, span, label)
}

fn for_people(node: &Node, mark: Mark<'_>) -> Node {
    let mut shown = Node { carried: None, ..node.clone() };
    let has_plain_value = has_plain_value(node);
    shown.attrs.retain(|name, _| {
        mark == Mark::Attr(name) || !(name.starts_with('_') || has_plain_value && name == "dtype")
    });
    shown
}

fn write_versions(out: &mut String, Versions { producer, min_consumer, bad_consumers }: &Versions) {
    _ = write!(out, "versions(producer = {producer}");
    if *min_consumer != 0 {
        _ = write!(out, ", min_consumer = {min_consumer}");
    }
    if !bad_consumers.is_empty() {
        _ = write!(out, ", bad_consumers = {bad_consumers:?}");
    }
    out.push_str(")\n");
}

fn write_carried(out: &mut String, indent: &str, carried: &BTreeMap<Name, Bytes>) {
    for (key, bytes) in carried {
        _ = write!(out, "{indent}carried ");
        write_name(out, key);
        out.push_str(" = ");
        write_string(out, bytes);
        out.push('\n');
    }
}

/// A file's order is kept. Rewrites append their nodes, which reads badly, so those are sorted into place.
fn reading_order(graph: &Graph) -> Vec<NodeId> {
    let sorted = graph.has_derived_nodes().then(|| graph.topological_order().ok()).flatten();
    let Some(sorted) = sorted else { return graph.nodes().map(|(id, _)| id).collect() };
    let inputs = graph.interface().inputs.iter().map(|port| port.value.node);
    let mut seen = FxHashSet::default();
    let sources = inputs.filter(|&id| graph[id].predecessors().next().is_none());
    sources.chain(sorted).filter(|&id| seen.insert(id)).collect()
}

/// The attributes that `%name: type` leaves unsaid, if a node can be written so.
fn argument_attrs(node: &Node, position: usize, in_function: bool) -> Option<Attrs> {
    let [ty] = &node.results[..] else { return None };
    let plain = argument(ty.clone(), position, in_function).named(node.name.clone());
    let mut rest = node.attrs.clone();
    let has_implied = plain.attrs.iter().all(|(name, value)| rest.remove(name).as_ref() == Some(value));
    let is_plain = *node == Node { attrs: node.attrs.clone(), ..plain };
    (has_implied && is_plain && (in_function || rest.is_empty())).then_some(rest)
}

fn write_graph(out: &mut String, graph: &Graph, function: Option<&Function>, semantics: &dyn Semantics) {
    let (order, interface) = (reading_order(graph), graph.interface());
    let leading = interface.inputs.iter().zip(&order).enumerate().map_while(|(position, (port, &id))| {
        let attrs = argument_attrs(&graph[id], position, function.is_some())?;
        (port.value == id.result(0)).then_some((port, attrs))
    });
    let arguments: Vec<_> = leading.collect();
    out.push('(');
    separated(out, &arguments, |out, (Port { key, value }, attrs)| {
        write_value(out, graph, *value);
        out.push_str(": ");
        write_type(out, graph.ty(*value));
        write_attrs(out, attrs);
        write_key(out, graph, *value, key);
    });
    out.push_str(") {\n");
    for &id in &order[arguments.len()..] {
        let node = &graph[id];
        let operands: Vec<_> = node.operands.iter().map(|&value| graph.operand(value)).collect();
        out.push_str("  ");
        match essential_attrs(semantics, node, &operands).filter(|_| is_value_a_tensor(node)) {
            Some(attrs) => write_node(out, graph, &Node { attrs, ..node.clone() }, false, Mark::Op),
            None => write_node(out, graph, node, true, Mark::Op),
        };
        out.push('\n');
    }
    let ports = |ports: &[Port]| ports.iter().map(|port| (port.value, Some(port.key.clone()))).collect();
    let nodes = |ids: &[NodeId]| ids.iter().map(|id| (id.result(0), None)).collect();
    let targets = interface.targets.iter().map(|target| (target.node.result(0), Some(target.key.clone())));
    write_mentions(out, graph, "feed", ports(&interface.inputs[arguments.len()..]));
    write_mentions(out, graph, "fetch", ports(&interface.outputs));
    write_mentions(out, graph, "target", targets.collect());
    write_mentions(out, graph, "init", nodes(&interface.initializers));
    write_mentions(out, graph, "keep", nodes(&interface.kept));
    if let Some(Function { attrs, carried, .. }) = function {
        if !attrs.is_empty() {
            out.push_str("  attributes");
            write_attrs(out, attrs);
            out.push('\n');
        }
        write_carried(out, "  ", carried);
    }
    out.push_str("}\n");
}

fn write_mentions(out: &mut String, graph: &Graph, word: &str, mentions: Vec<(Value, Option<Name>)>) {
    if mentions.is_empty() {
        return;
    }
    _ = write!(out, "  {word} ");
    separated(out, mentions, |out, (value, key)| {
        write_value(out, graph, value);
        key.iter().for_each(|key| write_key(out, graph, value, key));
    });
    out.push('\n');
}

fn write_key(out: &mut String, graph: &Graph, value: Value, key: &str) {
    if key != graph.value_name(value) {
        out.push_str(" as ");
        write_name(out, key);
    }
}

fn write_value(out: &mut String, graph: &Graph, Value { node, port }: Value) {
    out.push('%');
    write_name(out, &graph[node].name);
    if port != 0 {
        _ = write!(out, ":{port}");
    }
}

/// Outside `verbatim`, whatever is written as a constant's value is read as a tensor.
fn is_value_a_tensor(node: &Node) -> bool {
    node.op != "Const" || node.literal().is_some()
}

/// Whether a constant's result type is that of its value, which therefore needs none of its own.
fn has_plain_value(node: &Node) -> bool {
    matches!((node.literal(), &node.results[..]), (Some(value), [ty]) if ty.dtype == value.dtype() && ty.shape == value.shape())
}

/// Returns where `mark` lies in `out`.
fn write_node(out: &mut String, graph: &Graph, node: &Node, verbatim: bool, mark: Mark<'_>) -> Span {
    let mut marked = 0..0;
    let mut part = |out: &mut String, part: Mark<'_>, write: &dyn Fn(&mut String)| {
        let start = out.len();
        write(out);
        if part == mark || part == Mark::Op {
            marked = start..out.len();
        }
    };
    out.push('%');
    write_name(out, &node.name);
    out.push_str(" = ");
    part(out, Mark::Op, &|out| write_name(out, &node.op));
    if !node.operands.is_empty() {
        out.push('(');
        separated(out, node.operands.iter().enumerate(), |out, (index, &value)| {
            part(out, Mark::Operand(index), &|out| write_value(out, graph, value));
        });
        out.push(')');
    }
    if !node.controls.is_empty() {
        out.push_str(" after(");
        separated(out, &node.controls, |out, control| write_value(out, graph, control.result(0)));
        out.push(')');
    }
    out.push_str(if verbatim { " verbatim" } else { "" });
    let plain_value = !verbatim && has_plain_value(node);
    write_attrs_with(out, &node.attrs, |out, name, value| {
        part(out, Mark::Attr(name), &|out| match value {
            Attr::Tensor(tensor) if plain_value && name == "value" => write_literal(out, tensor),
            _ => write_attr(out, value),
        });
    });
    if !node.device.is_empty() {
        out.push_str(" on ");
        write_name(out, &node.device);
    }
    if let Some(carried) = &node.carried {
        out.push_str(" carrying ");
        write_string(out, carried);
    }
    out.push_str(" : ");
    part(out, Mark::Results, &|out| match &node.results[..] {
        [] => out.push_str("()"),
        // The value says it already.
        [ty] if plain_value => write_type(out, &Type { elements: None, ..ty.clone() }),
        results => separated(out, results, write_type),
    });
    marked
}
