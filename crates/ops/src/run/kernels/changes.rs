//! What calls have done to variables and tables, to carry it to another interpreter.

use regraft_ir::{Diagnostic, Module, Name, Node, Result};
use regraft_tensor::Tensor;

use super::store::Variable;
use super::{State, code, tables};

/// The variables and tables that calls have changed since the initializers ran, each by its node's name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// Their values.
    pub variables: Vec<(Name, Tensor)>,
    /// Their keys and values.
    pub tables: Vec<(Name, [Tensor; 2])>,
}

/// The one node that defines a variable or a table of this name. That of the main graph hides the others.
fn definition<'a>(module: &'a Module, name: &Name, kind: fn(&Node) -> bool) -> Result<&'a Node> {
    let mut found = module.graphs().filter_map(|(function, graph)| {
        Some((function, &graph[graph.find(name)?])).filter(|(_, node)| kind(node))
    });
    match (found.next(), found.next()) {
        (Some((None, node)), _) | (Some((_, node)), None) => Ok(node),
        _ => Err(Diagnostic::new(code::CANNOT_RUN, format!("cannot carry the state of `{name}`"))
            .note("no variable or table has that name, or several have")),
    }
}

fn is_table(node: &Node) -> bool {
    node.op.starts_with("Mutable")
}

impl State {
    /// What is changed after this counts as changed.
    pub(in crate::run) fn settle(&self) {
        self.variables.all().for_each(Variable::settle);
        self.tables.all().for_each(|table| table.settle());
    }

    pub(in crate::run) fn changes(&self) -> Result<Changes> {
        let mut changes = Changes::default();
        for variable in self.variables.all().filter(|variable| variable.is_changed()) {
            definition(&self.module, &variable.name, crate::is_variable)?;
            changes.variables.push((variable.name.clone(), variable.read()?));
        }
        for table in self.tables.all().filter(|table| table.is_changed()) {
            definition(&self.module, &table.name, is_table)?;
            changes.tables.push((table.name.clone(), table.pairs_held()?));
        }
        changes.variables.sort_by(|a, b| a.0.cmp(&b.0));
        changes.tables.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(changes)
    }

    pub(in crate::run) fn apply(&mut self, changes: &Changes) -> Result<()> {
        let module = self.module.clone();
        for (name, value) in &changes.variables {
            let node = definition(&module, name, crate::is_variable)?;
            Variable::of(&self.variables.handle(node))?.write(value.clone())?;
        }
        for (name, [keys, values]) in &changes.tables {
            let node = definition(&module, name, is_table)?;
            tables::replace(self, node, keys, values)?;
        }
        Ok(())
    }
}
