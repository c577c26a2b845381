//! Lookup tables: those that are filled once, and those that change.

use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::{Arc, Mutex};

use regraft_ir::{Assets, Diagnostic, Graph, Module, Name, Node, Result, Value};
use regraft_tensor::{Bytes, DType, Shape, Tensor};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::elements::{room_for, setting};
use super::{Kernel, State, bad_operand, code, lock};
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

/// From a key's bytes to those of each element of its value.
type Entries = FxHashMap<Bytes, SmallVec<[Bytes; 1]>>;

struct Table {
    name: Name,
    /// Of its keys, and of its values.
    dtypes: [DType; 2],
    value_dims: Vec<usize>,
    is_mutable: bool,
    /// `None` until an immutable table is filled.
    entries: Mutex<Option<Entries>>,
}

impl Table {
    fn new(node: &Node) -> Result<Table> {
        let is_mutable = node.op.contains("Mutable");
        let value_dims = match node.op.contains("OfTensors") {
            false => Vec::new(),
            true => (setting::<Shape>(node, "value_shape")?.to_known().filter(|dims| dims.len() == 1))
                .ok_or_else(|| bad_operand("`value_shape` must be that of a vector"))?,
        };
        let dtypes = [setting(node, "key_dtype")?, setting(node, "value_dtype")?];
        let entries = Mutex::new(is_mutable.then(Entries::default));
        Ok(Table { name: node.name.clone(), dtypes, value_dims, is_mutable, entries })
    }

    fn of(handle: &Tensor) -> Result<&Table> {
        let found = || format!("expected a lookup table, found {}{}", handle.dtype(), handle.shape());
        handle.handle().ok_or_else(|| bad_operand(found()))
    }

    fn refuse(&self, problem: impl std::fmt::Display) -> Diagnostic {
        bad_operand(format!("the table `{}` {problem}", self.name))
    }

    fn require_dtypes(&self, found: [DType; 2]) -> Result<()> {
        let ([key, value], [found_key, found_value]) = (self.dtypes, found);
        match found == self.dtypes {
            true => Ok(()),
            false => Err(self.refuse(format!("maps {key} to {value}, not {found_key} to {found_value}"))),
        }
    }

    fn require_mutable(&self, wanted: bool) -> Result<()> {
        match (self.is_mutable, wanted) {
            (false, true) => Err(self.refuse("cannot be changed")),
            (true, false) => Err(self.refuse("is mutable, and takes no initializer")),
            _ => Ok(()),
        }
    }

    fn with_entries<T>(&self, work: impl FnOnce(&mut Entries) -> Result<T>) -> Result<T> {
        work(lock(&self.entries).as_mut().ok_or_else(|| {
            Diagnostic::new(code::UNINITIALIZED, format!("the table `{}` was never filled", self.name))
                .help("run a form of the model that has the table's initializer, such as its MetaGraph or SavedModel")
        })?)
    }

    fn width(&self) -> usize {
        self.value_dims.iter().product()
    }

    fn pairs(&self, keys: &Tensor, values: &Tensor) -> Result<Vec<(Bytes, SmallVec<[Bytes; 1]>)>> {
        self.require_dtypes([keys.dtype(), values.dtype()])?;
        let expected = [keys.dims(), &self.value_dims].concat();
        if values.dims() != expected {
            return Err(self.refuse(format!("needs values of shape {expected:?}, not {}", values.shape())));
        }
        let (keys, values, width) = (cells(keys)?, cells(values)?, self.width());
        Ok(keys
            .into_iter()
            .enumerate()
            .map(|(at, key)| (key, values[at * width..][..width].into()))
            .collect())
    }

    /// Fills an immutable table. TensorFlow ignores a second filling that has as many entries.
    fn fill(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.require_mutable(false)?;
        let (pairs, mut entries) = (self.pairs(keys, values)?, lock(&self.entries));
        match &*entries {
            _ if pairs.is_empty() => return Err(self.refuse("cannot be filled with nothing")),
            Some(old) if old.len() == pairs.len() => return Ok(()),
            Some(_) => return Err(self.refuse("is already filled with other entries")),
            None => {}
        }
        let mut new = Entries::default();
        for (key, value) in pairs {
            if *new.entry(key.clone()).or_insert_with(|| value.clone()) != value {
                let key = from_cells(self.dtypes[0], &[], vec![key])?;
                return Err(self.refuse(format!("is given two values for the key {key:?}")));
            }
        }
        *entries = Some(new);
        Ok(())
    }
}

/// The bytes of each element.
fn cells(tensor: &Tensor) -> Result<Vec<Bytes>> {
    let mut cells = room_for(tensor.dims(), 1)?;
    match tensor.dtype().byte_size() {
        Some(width) => {
            let bytes = tensor.bytes().map_err(bad_operand)?;
            cells.extend(bytes.chunks(width).map(|cell| bytes.slice_ref(cell)));
        }
        None => cells.extend_from_slice(&tensor.strings().map_err(bad_operand)?),
    }
    Ok(cells)
}

fn from_cells(dtype: DType, dims: &[usize], cells: Vec<Bytes>) -> Result<Tensor> {
    match dtype {
        DType::String => Tensor::from_strings(dims, cells),
        _ => Tensor::from_bytes(dtype, dims, cells.concat().into()),
    }
    .map_err(bad_operand)
}

fn define(state: &mut State, node: &Node, _: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::new(node)?;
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
        Entry::Vacant(_) if table.is_mutable && restores_tables(&state.module) => {
            return Err(Diagnostic::new(
                code::CANNOT_RUN,
                format!("cannot run the mutable table `{}`", node.name),
            )
            .note("the checkpoint holds the entries of tables, and regraft restores only variables"));
        }
        Entry::Vacant(place) => place.insert(handle(table)).clone(),
    }])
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
    module.saved.is_some() && module.graphs().any(|(_, graph)| restores(graph))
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
    let [keys, values] =
        read_vocabulary(node, table.dtypes, &read_asset(&state.module.assets, &operands[1])?)?;
    if lock(&table.entries).is_none() {
        table.fill(&keys, &values)?;
    }
    Ok(Vec::new())
}

/// A model may compute any path, but reads only its own assets.
fn read_asset(assets: &Assets, path: &Tensor) -> Result<Vec<u8>> {
    let path = match (path.rank(), path.strings()) {
        (0, Ok(strings)) => String::from_utf8_lossy(&strings[0]).into_owned(),
        _ => return Err(bad_operand(format!("a file's name must be one string, not {path:?}"))),
    };
    let path = Path::new(&path);
    let folder =
        assets.model_folder.as_ref().and_then(|folder| folder.join(Assets::FOLDER).canonicalize().ok());
    match folder.and_then(|folder| path.strip_prefix(folder).ok()?.to_str()) {
        Some(name) => assets.read(name),
        None => Err(Diagnostic::new(
            code::NOT_AN_ASSET,
            format!("`{}` is not an asset of the model", path.display()),
        )
        .note("regraft lets a model read no other file")
        .help("export the model as a SavedModel, which takes its vocabularies along")),
    }
}

fn import(state: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    if !table.is_mutable {
        return table.fill(&operands[1], &operands[2]).map(|()| Vec::new());
    }
    *lock(&table.entries) = Some(Entries::default());
    insert(state, node, operands)
}

fn insert(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    table.require_mutable(true)?;
    table.with_entries(|entries| {
        entries.extend(table.pairs(&operands[1], &operands[2])?);
        Ok(Vec::new())
    })
}

fn remove(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    table.require_mutable(true)?;
    table.require_dtypes([operands[1].dtype(), table.dtypes[1]])?;
    table.with_entries(|entries| {
        cells(&operands[1])?.iter().for_each(|key| drop(entries.remove(key)));
        Ok(Vec::new())
    })
}

fn find(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (table, keys, default) = (Table::of(&operands[0])?, &operands[1], &operands[2]);
    table.require_dtypes([keys.dtype(), default.dtype()])?;
    let (dims, width) = ([keys.dims(), &table.value_dims].concat(), table.width());
    if default.dims() != dims && default.dims() != table.value_dims {
        return Err(table
            .refuse(format!("needs one default, or one for each key, not the shape {}", default.shape())));
    }
    // Given a default for each key, an immutable table uses the first for all.
    let stride = if default.dims() == dims && table.is_mutable { width } else { 0 };
    let (defaults, mut found) = (cells(default)?, room_for(&dims, 1)?);
    table.with_entries(|entries| {
        for (at, key) in cells(keys)?.iter().enumerate() {
            found
                .extend_from_slice(entries.get(key).map_or(&defaults[at * stride..][..width], |value| value));
        }
        Ok(vec![from_cells(table.dtypes[1], &dims, found)?])
    })
}

fn size(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![Tensor::scalar(lock(&Table::of(&operands[0])?.entries).as_ref().map_or(0, Entries::len) as i64)])
}

/// TensorFlow promises no order. This one is by the keys' bytes.
fn export(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let table = Table::of(&operands[0])?;
    table.require_dtypes([setting(node, "Tkeys")?, setting(node, "Tvalues")?])?;
    table.with_entries(|entries| {
        let mut pairs: Vec<_> = entries.iter().collect();
        pairs.sort_unstable();
        let dims = [&[pairs.len()], &*table.value_dims].concat();
        let keys = pairs.iter().map(|&(key, _)| key.clone()).collect();
        let values = pairs.iter().flat_map(|(_, value)| value.iter().cloned()).collect();
        Ok(vec![from_cells(table.dtypes[0], &dims[..1], keys)?, from_cells(table.dtypes[1], &dims, values)?])
    })
}
