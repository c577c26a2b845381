//! Turns a graph's statements, which refer to each other by name in any order, into a graph.

use rustc_hash::{FxHashMap, FxHashSet};

use super::complete::complete;
use super::scan::{Scanner, Span};
use crate::{
    Diagnostic, Graph, Interface, Name, Node, NodeId, Operand, Port, Result, Semantics, Target, Type, Value,
    did_you_mean,
};

/// A graph as it is written.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) nodes: Vec<DraftNode>,
    pub(super) inputs: Vec<Mention>,
    pub(super) outputs: Vec<Mention>,
    pub(super) targets: Vec<Mention>,
    pub(super) initializers: Vec<Reference>,
    pub(super) kept: Vec<Reference>,
}

pub(super) struct DraftNode {
    /// All but its edges.
    pub(super) node: Node,
    pub(super) operands: Vec<Reference>,
    pub(super) controls: Vec<Reference>,
    pub(super) results: Results,
    /// From its name to its op.
    pub(super) span: Span,
}

/// Where a node's result types come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Results {
    /// From its op.
    LeftOut,
    /// From the text; its op has to agree.
    Stated,
    /// From the text, and its op is not asked about anything.
    Verbatim,
}

/// `%name` or `%name:port`.
pub(super) struct Reference {
    pub(super) name: Name,
    pub(super) port: u32,
    pub(super) span: Span,
}

/// A reference in the interface.
pub(super) struct Mention {
    pub(super) reference: Reference,
    pub(super) key: Option<Name>,
}

struct Linker<'a> {
    scanner: &'a Scanner<'a>,
    draft: &'a Draft,
    ids: FxHashMap<&'a str, NodeId>,
    nodes: Vec<Node>,
}

impl Draft {
    pub(super) fn link(self, scanner: &Scanner<'_>, semantics: &dyn Semantics) -> Result<Graph> {
        let mut linker = Linker { scanner, draft: &self, ids: FxHashMap::default(), nodes: Vec::new() };
        linker.resolve_edges()?;
        linker.complete_nodes(semantics)?;
        let interface = linker.interface()?;
        let mut graph = Graph::from_nodes(linker.nodes)?;
        graph.set_interface(interface);
        Ok(graph)
    }
}

impl Linker<'_> {
    fn resolve_edges(&mut self) -> Result<()> {
        for (index, DraftNode { node, span, .. }) in self.draft.nodes.iter().enumerate() {
            if self.ids.insert(&node.name, NodeId::new(index)).is_some() {
                let error = Diagnostic::new(3, format!("two nodes are named `{}`", node.name));
                return Err(self
                    .scanner
                    .locate(error, span.clone(), "the second")
                    .help("rename one of them"));
            }
        }
        for DraftNode { node, operands, controls, .. } in &self.draft.nodes {
            let id = |reference| self.id(reference).map_err(|error| error.at_node(node.name.clone()));
            let operands =
                operands.iter().map(|operand| Ok(Value { node: id(operand)?, port: operand.port }));
            let (operands, controls) =
                (operands.collect::<Result<_>>()?, controls.iter().map(id).collect::<Result<_>>()?);
            self.nodes.push(Node { operands, controls, ..node.clone() });
        }
        Ok(())
    }

    fn id(&self, Reference { name, span, .. }: &Reference) -> Result<NodeId> {
        self.ids.get(name.as_str()).copied().ok_or_else(|| {
            let help = did_you_mean(name, self.ids.keys().copied());
            let error = Diagnostic::new(1, format!("there is no node named `{name}`")).maybe_help(help);
            self.scanner.locate(error, span.clone(), "")
        })
    }

    /// Resolves a reference to a node whose results are settled.
    fn value(&self, reference: &Reference) -> Result<Value> {
        let (id, Reference { name, port, span }) = (self.id(reference)?, reference);
        let Node { op, results, .. } = &self.nodes[id.index()];
        let help = match results.len() {
            count if (*port as usize) < count => return Ok(Value { node: id, port: *port }),
            0 => format!("if `{op}` gives a value, state its type after a `:`; if not, use `after(%{name})`"),
            1 => format!("its only result is `%{name}`"),
            count => format!("its results are `%{name}:0` to `%{name}:{}`", count - 1),
        };
        let error = Diagnostic::new(2, format!("`{name}` has no result {port}")).help(help);
        Err(self.scanner.locate(error, span.clone(), ""))
    }

    /// The order does not depend on types, so it is taken from a graph of the edges alone.
    fn order(&self) -> Result<Vec<NodeId>> {
        let outline = |node: &Node| Node {
            controls: node.predecessors().collect(),
            ..Node::new(node.op.clone(), []).named(node.name.clone())
        };
        let graph = Graph::from_nodes(self.nodes.iter().map(outline).collect());
        graph.and_then(|graph| graph.topological_order()).map_err(|error| {
            match error.node().and_then(|name| self.ids.get(name)) {
                Some(id) => self.scanner.locate(error, self.draft.nodes[id.index()].span.clone(), ""),
                None => error,
            }
        })
    }

    fn complete_nodes(&mut self, semantics: &dyn Semantics) -> Result<()> {
        let inputs = self.draft.inputs.iter().map(|input| self.id(&input.reference));
        let fed: FxHashSet<NodeId> = inputs.collect::<Result<_>>()?;
        let mut settled: Vec<_> =
            self.draft.nodes.iter().map(|node| node.results != Results::LeftOut).collect();
        let unknown = Type::UNKNOWN;
        for id in self.order()? {
            let DraftNode { operands, results, span, .. } = &self.draft.nodes[id.index()];
            let mut node = self.nodes[id.index()].clone();
            let operand = |(reference, value): (&Reference, &Value)| {
                // Only a loop's back edge comes from a node that is still to be completed.
                if !settled[value.node.index()] {
                    return Ok(Operand { ty: &unknown, constant: None });
                }
                let producer = &self.nodes[self.value(reference)?.node.index()];
                let constant = producer.literal().filter(|_| !fed.contains(&value.node));
                Ok(Operand { ty: &producer.results[value.port as usize], constant })
            };
            let operands: Vec<_> = operands.iter().zip(&node.operands).map(operand).collect::<Result<_>>()?;
            if *results != Results::Verbatim {
                complete(semantics, &mut node, &operands, *results == Results::Stated).map_err(|error| {
                    self.scanner.locate(error, span.clone(), "").at_node(node.name.clone())
                })?;
            }
            if !self.scanner.has_room_for(node.results.len()) {
                let message =
                    format!("`{}` would have {} results, which is too many", node.name, node.results.len());
                return Err(self.scanner.invalid(span.clone(), message));
            }
            self.nodes[id.index()] = node;
            settled[id.index()] = true;
        }
        Ok(())
    }

    fn interface(&self) -> Result<Interface> {
        let key = |Mention { reference: Reference { name, port, .. }, key }: &Mention| {
            key.clone()
                .unwrap_or_else(|| if *port == 0 { name.clone() } else { format!("{name}:{port}").into() })
        };
        let port = |mention| Ok(Port { key: key(mention), value: self.value(&mention.reference)? });
        let target = |mention| Ok(Target { key: key(mention), node: self.id(&mention.reference)? });
        let ids =
            |references: &[Reference]| references.iter().map(|node| self.id(node)).collect::<Result<_>>();
        Ok(Interface {
            inputs: self.draft.inputs.iter().map(port).collect::<Result<_>>()?,
            outputs: self.draft.outputs.iter().map(port).collect::<Result<_>>()?,
            targets: self.draft.targets.iter().map(target).collect::<Result<_>>()?,
            initializers: ids(&self.draft.initializers)?,
            kept: ids(&self.draft.kept)?,
        })
    }
}
