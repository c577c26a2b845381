//! The checks that let the rewriter apply an edit without failing halfway.

use regraft_tensor::DType;

use super::Edit;
use crate::{Diagnostic, Graph, Node, NodeId, Operand, Result, Semantics, Value};

impl Edit {
    pub(super) fn validate(&self, graph: &Graph, semantics: &dyn Semantics) -> Result<()> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let Some(root) = graph.get(self.root).filter(|_| self.base == graph.id_bound()) else {
            return Err(Diagnostic::new(6, "an edit was staged before the graph last changed"));
        };
        for node in self.added.iter().chain(self.updated.iter().map(|(_, node)| node)) {
            graph.check_edges(node, |id| self.get(graph, id))?;
        }
        for (id, node) in &self.updated {
            self.validate_update(graph, semantics, *id, node)?;
        }
        self.replacement.as_deref().map_or(Ok(()), |values| self.validate_replacement(graph, root, values))
    }

    fn validate_update(
        &self,
        graph: &Graph,
        semantics: &dyn Semantics,
        id: NodeId,
        node: &Node,
    ) -> Result<()> {
        let Some(old) = graph.get(id).filter(|old| old.name == node.name) else {
            return Err(broken(node, "renames it, or changes it after its removal"));
        };
        require_unused(graph, id, node.results.len())?;
        let operand = |value: &Value| {
            Some(Operand { ty: &self.get(graph, value.node)?.results[value.port as usize], constant: None })
        };
        let after: Vec<_> = node.operands.iter().filter_map(operand).collect();
        let before: Vec<_> = old.operands.iter().map(|&value| graph.operand(value)).collect();
        // A node that came broken from its file may be repaired in steps.
        match semantics.check(node, &after) {
            Err(error) if semantics.check(old, &before).is_ok() => Err(error.at_node(node.name.clone())),
            _ => Ok(()),
        }
    }

    fn validate_replacement(&self, graph: &Graph, root: &Node, values: &[Value]) -> Result<()> {
        let stand_in = Node::new("", values.iter().copied()).named(root.name.clone());
        graph.check_edges(&stand_in, |id| self.get(graph, id))?;
        let mut inputs = self.added.iter().chain([&stand_in]).flat_map(Node::predecessors);
        if inputs.any(|id| id == self.root) {
            return Err(broken(root, "replaces it with something that depends on it"));
        }
        if values.len() > root.results.len() {
            return Err(broken(root, "gives more values than it has results"));
        }
        require_unused(graph, self.root, values.len())?;
        for (old, value) in root.results.iter().zip(values) {
            let Some(new) = self.get(graph, value.node).map(|node| &node.results[value.port as usize]) else {
                continue;
            };
            let same_dtype =
                old.dtype == new.dtype || old.dtype == DType::Unknown || new.dtype == DType::Unknown;
            if !same_dtype || !old.shape.is_compatible(&new.shape) {
                return Err(broken(
                    root,
                    &format!("replaces its result of type {old} with one of type {new}"),
                ));
            }
        }
        Ok(())
    }
}

fn require_unused(graph: &Graph, id: NodeId, first_port: usize) -> Result<()> {
    match (first_port..graph[id].results.len()).find(|&port| graph.is_used(id.result(port))) {
        Some(port) => Err(broken(&graph[id], &format!("drops its result {port}, which is in use"))),
        None => Ok(()),
    }
}

pub(super) fn broken(node: &Node, mistake: &str) -> Diagnostic {
    Diagnostic::new(7, format!("a rewrite of `{}` {mistake}", node.name))
        .at_node(node.name.clone())
        .help("this is a bug in the pass; leave the pass out of the pipeline, and report it")
}
