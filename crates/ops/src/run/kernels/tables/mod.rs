//! Lookup tables: those that are filled once, and those that change.

mod table;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use regraft_ir::{Diagnostic, Graph, Module, Node, Result, Value};
use regraft_tensor::{Bytes, DType, Tensor};
use rustc_hash::FxHashMap;

use self::table::Table;
use super::elements::setting;
use super::{Kernel, State, bad_operand, code, files};
use crate::read_vocabulary;

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("HashTable", define),
    Kernel::new("HashTableV2", define),
    Kernel::new("AnonymousHashTable", define),
    Kernel::new("MutableHashTable", define),
    Kernel::new("MutableHashTableV2", define),
    Kernel::new("AnonymousMutableHashTable", define),
    Kernel::new("MutableHashTableOfTensors", define),
    Kernel::new("MutableHashTableOfTensorsV2", define),
    Kernel::new("AnonymousMutableHashTableOfTensors", define),
    Kernel::new("MutableDenseHashTableV2", define),
    Kernel::new("AnonymousMutableDenseHashTable", define),
    Kernel::new("InitializeTable", initialize),
    Kernel::new("InitializeTableV2", initialize),
    Kernel::new("InitializeTableFromTextFile", initialize_from_file),
    Kernel::new("InitializeTableFromTextFileV2", initialize_from_file),
    Kernel::new("LookupTableImport", import),
    Kernel::new("LookupTableImportV2", import),
    Kernel::new("LookupTableInsert", insert),
    Kernel::new("LookupTableInsertV2", insert),
    Kernel::new("LookupTableRemoveV2", remove),
    Kernel::new("LookupTableFind", find),
    Kernel::new("LookupTableFindV2", find),
    Kernel::new("LookupTableSize", size),
    Kernel::new("LookupTableSizeV2", size),
    Kernel::new("LookupTableExport", export),
    Kernel::new("LookupTableExportV2", export),
];

/// Nodes with equal identities stand for one table.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Shared {
        container: Bytes,
        name: Bytes,
    },
    /// The address of the one node that has it, which stays put while the interpreter lives.
    Private(usize),
}

/// The handle of each table that outlives a call.
#[derive(Default)]
pub(super) struct Tables(FxHashMap<Identity, Tensor>);

impl Tables {
    pub(super) fn all(&self) -> impl Iterator<Item = &Table> {
        self.0.values().filter_map(Tensor::handle)
    }
}

/// Gives the mutable table that a node defines these entries, and no others.
pub(super) fn replace(state: &mut State, node: &Node, keys: &Tensor, values: &Tensor) -> Result<()> {
    let module = state.module.clone();
    let marker =
        |&value: &Value| module.main.constant(value).filter(|_| module.main.find(&node.name).is_some());
    let markers: Option<Vec<_>> = node.operands.iter().map(|value| marker(value).cloned()).collect();
    let markers =
        markers.ok_or_else(|| bad_operand(format!("the markers of `{}` are no constants", node.name)))?;
    Table::of(&define(state, node, &markers)?[0])?.replace(keys, values)
}

fn define(state: &mut State, node: &Node, markers: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::new(node, markers)?;
    let handle = |table| Tensor::from_handle(DType::Resource, Arc::new(table));
    if node.op.starts_with("Anonymous") {
        return Ok(vec![handle(table)]);
    }
    let (container, name) = (setting(node, "container")?, setting::<Bytes>(node, "shared_name")?);
    let identity = match setting(node, "use_node_name_sharing")? {
        _ if !name.is_empty() => Identity::Shared { container, name },
        true => Identity::Shared { container, name: node.name.to_string().into() },
        false => Identity::Private(std::ptr::from_ref(node).addr()),
    };
    Ok(vec![match state.tables.0.entry(identity) {
        Entry::Occupied(old) => {
            Table::of(old.get())?.require_dtypes(table.dtypes).map(|()| old.get().clone())?
        }
        Entry::Vacant(place) => {
            if table.is_mutable {
                restore(&state.module, node, &table)?;
                table.settle();
            }
            place.insert(handle(table)).clone()
        }
    }])
}

/// Gives a mutable table the entries that are saved for it, under a node of the main graph that stands for it.
fn restore(module: &Module, node: &Node, table: &Table) -> Result<()> {
    let Some(saved) = &module.saved else { return Ok(()) };
    let shared_name =
        |node: &Node| setting::<Bytes>(node, "shared_name").ok().filter(|name| !name.is_empty());
    let is_same = |other: &Node| match shared_name(node) {
        Some(name) => shared_name(other) == Some(name),
        None => other.name == node.name,
    };
    let mut definitions = module.main.nodes().filter(|(_, other)| other.op == node.op && is_same(other));
    match definitions.find_map(|(_, definition)| saved.entries(definition).transpose()).transpose()? {
        Some([keys, values]) => table.import(&keys, &values),
        None if restores_tables(module) => {
            Err(Diagnostic::new(code::CANNOT_RUN, format!("cannot run the mutable table `{}`", node.name))
                .note(format!(
                    "the model restores tables, but {} has no entries for this one",
                    saved.origin()
                ))
                .help("name the checkpoint that belongs to this model with `--checkpoint`"))
        }
        None => Ok(()),
    }
}

/// Whether loading the model puts entries in a table, so that to start it empty would be wrong.
fn restores_tables(module: &Module) -> bool {
    let is_restored = |graph: &Graph, value: Value| {
        let source = &graph[value.node];
        let passed = source.operands.first().filter(|_| source.op == "Identity");
        passed.map_or(source, |value| &graph[value.node]).op.starts_with("Restore")
    };
    let restores = |graph: &Graph| {
        let mut imports = graph.nodes().filter(|(_, node)| node.op.starts_with("LookupTableImport"));
        imports.any(|(_, node)| node.operands.iter().any(|&value| is_restored(graph, value)))
    };
    module.graphs().any(|(_, graph)| restores(graph))
}

fn initialize(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    if operands[1].rank() != 1 {
        return Err(table.refuse(format!("needs a vector of keys, not the shape {}", operands[1].shape())));
    }
    table.fill(&operands[1], &operands[2]).map(|()| Vec::new())
}

fn initialize_from_file(state: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    table.require_mutable(false)?;
    let [keys, values] = read_vocabulary(node, table.dtypes, &files::read(state, &operands[1])?)?;
    if table.len() == 0 {
        table.fill(&keys, &values)?;
    }
    Ok(Vec::new())
}

fn import(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Table::of(&operands[0])?.import(&operands[1], &operands[2]).map(|()| Vec::new())
}

fn insert(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Table::of(&operands[0])?.insert(&operands[1], &operands[2]).map(|()| Vec::new())
}

fn remove(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Table::of(&operands[0])?.remove(&operands[1]).map(|()| Vec::new())
}

fn find(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![Table::of(&operands[0])?.find(&operands[1], &operands[2])?])
}

fn size(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![Tensor::scalar(Table::of(&operands[0])?.len() as i64)])
}

fn export(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    table.require_dtypes([setting(node, "Tkeys")?, setting(node, "Tvalues")?])?;
    table.export()
}
