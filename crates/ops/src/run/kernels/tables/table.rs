//! One lookup table. Keys and values are held as bytes, whatever their types.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use regraft_ir::{Diagnostic, Name, Node, Result};
use regraft_tensor::{Bytes, DType, Shape, Tensor};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::run::code;
use crate::run::kernels::bad_operand;
use crate::run::kernels::elements::{room_for, setting};

/// From a key's bytes to those of each element of its value.
type Entries = FxHashMap<Bytes, SmallVec<[Bytes; 1]>>;

pub(in crate::run::kernels) struct Table {
    pub(in crate::run::kernels) name: Name,
    /// Of its keys, and of its values.
    pub(super) dtypes: [DType; 2],
    key_dims: Vec<usize>,
    value_dims: Vec<usize>,
    /// The keys with which a dense table marks its empty and its deleted slots. Other tables have none.
    markers: Vec<Bytes>,
    pub(super) is_mutable: bool,
    /// `None` until an immutable table is filled.
    entries: RwLock<Option<Entries>>,
    is_changed: AtomicBool,
}

impl Table {
    /// The `markers` are the operands of the node.
    pub(super) fn new(node: &Node, markers: &[Tensor]) -> Result<Table> {
        let (is_mutable, is_dense) = (node.op.contains("Mutable"), !markers.is_empty());
        let value_dims = match is_dense || node.op.contains("OfTensors") {
            false => Vec::new(),
            true => (setting::<Shape>(node, "value_shape")?.to_known())
                .filter(|dims| dims.len() == 1 || is_dense && dims.is_empty())
                .ok_or_else(|| bad_operand("`value_shape` must be that of a vector"))?,
        };
        let key_dims = markers.first().map(|marker| marker.dims().to_vec()).unwrap_or_default();
        if !matches!(key_dims[..], [] | [(1..)]) || markers.iter().any(|marker| marker.dims() != key_dims) {
            return Err(bad_operand(
                "the empty and the deleted key must be scalars, or vectors of one length",
            ));
        }
        let dtypes = [setting(node, "key_dtype")?, setting(node, "value_dtype")?];
        let (name, entries) = (node.name.clone(), RwLock::new(is_mutable.then(Entries::default)));
        let mut table = Table {
            name,
            dtypes,
            key_dims,
            value_dims,
            markers: Vec::new(),
            is_mutable,
            entries,
            is_changed: false.into(),
        };
        for marker in markers {
            table.markers.extend(table.usable_keys(marker)?);
        }
        Ok(table)
    }

    pub(super) fn of(handle: &Tensor) -> Result<&Table> {
        let found = || format!("expected a lookup table, found {}{}", handle.dtype(), handle.shape());
        handle.handle().ok_or_else(|| bad_operand(found()))
    }

    pub(super) fn refuse(&self, problem: impl std::fmt::Display) -> Diagnostic {
        bad_operand(format!("the table `{}` {problem}", self.name))
    }

    pub(super) fn require_dtypes(&self, found: [DType; 2]) -> Result<()> {
        let ([key, value], [found_key, found_value]) = (self.dtypes, found);
        match found == self.dtypes {
            true => Ok(()),
            false => Err(self.refuse(format!("maps {key} to {value}, not {found_key} to {found_value}"))),
        }
    }

    pub(super) fn require_mutable(&self, wanted: bool) -> Result<()> {
        match (self.is_mutable, wanted) {
            (false, true) => Err(self.refuse("cannot be changed")),
            (true, false) => Err(self.refuse("is mutable, and takes no initializer")),
            _ => Ok(()),
        }
    }

    fn read(&self) -> RwLockReadGuard<'_, Option<Entries>> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Option<Entries>> {
        self.is_changed.store(self.is_mutable, Relaxed);
        self.entries.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in crate::run::kernels) fn is_changed(&self) -> bool {
        self.is_changed.load(Relaxed)
    }

    pub(in crate::run::kernels) fn settle(&self) {
        self.is_changed.store(false, Relaxed);
    }

    fn never_filled(&self) -> Diagnostic {
        Diagnostic::new(code::UNINITIALIZED, format!("the table `{}` was never filled", self.name)).help(
            "run a form of the model that has the table's initializer, such as its MetaGraph or SavedModel",
        )
    }

    fn with_entries<T>(&self, work: impl FnOnce(&mut Entries) -> Result<T>) -> Result<T> {
        work(self.write().as_mut().ok_or_else(|| self.never_filled())?)
    }

    fn width(&self) -> usize {
        self.value_dims.iter().product()
    }

    pub(super) fn len(&self) -> usize {
        self.read().as_ref().map_or(0, Entries::len)
    }

    /// The bytes of each key. In a vector, each element's come after their number.
    fn keys(&self, keys: &Tensor) -> Result<Vec<Bytes>> {
        let (cells, length) = (cells(keys)?, self.key_dims.iter().product());
        let joined = |key: &[Bytes]| {
            key.iter()
                .flat_map(|cell| cell.len().to_le_bytes().into_iter().chain(cell.iter().copied()))
                .collect()
        };
        Ok(if length == 1 { cells } else { cells.chunks(length).map(joined).collect() })
    }

    fn usable_keys(&self, keys: &Tensor) -> Result<Vec<Bytes>> {
        self.value_dims_for(keys)?;
        let keys = self.keys(keys)?;
        match keys.iter().any(|key| self.markers.contains(key)) {
            true => Err(self.refuse("cannot have its empty or its deleted key as a key")),
            false => Ok(keys),
        }
    }

    /// The shape of the values that go with these keys.
    fn value_dims_for(&self, keys: &Tensor) -> Result<Vec<usize>> {
        self.require_dtypes([keys.dtype(), self.dtypes[1]])?;
        let batch = keys.dims().strip_suffix(&self.key_dims[..]);
        let batch = batch.ok_or_else(|| self.refuse(format!("has keys of shape {:?}", self.key_dims)))?;
        Ok([batch, &self.value_dims].concat())
    }

    fn pairs(&self, keys: &Tensor, values: &Tensor) -> Result<Vec<(Bytes, SmallVec<[Bytes; 1]>)>> {
        self.require_dtypes([keys.dtype(), values.dtype()])?;
        let expected = self.value_dims_for(keys)?;
        if values.dims() != expected {
            return Err(self.refuse(format!("needs values of shape {expected:?}, not {}", values.shape())));
        }
        let (keys, values, width) = (self.keys(keys)?, cells(values)?, self.width());
        Ok(keys
            .into_iter()
            .enumerate()
            .map(|(at, key)| (key, values[at * width..][..width].into()))
            .collect())
    }

    pub(super) fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.require_mutable(true)?;
        self.usable_keys(keys)?;
        self.with_entries(|entries| self.pairs(keys, values).map(|pairs| entries.extend(pairs)))
    }

    pub(super) fn remove(&self, keys: &Tensor) -> Result<()> {
        self.require_mutable(true)?;
        self.with_entries(|entries| {
            self.usable_keys(keys)?.iter().for_each(|key| drop(entries.remove(key)));
            Ok(())
        })
    }

    /// Replaces the entries. A dense table is given all its slots, each as a row.
    pub(super) fn import(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        if !self.is_mutable {
            return self.fill(keys, values);
        }
        let slots = |tensor: &Tensor, dims: &[usize]| match tensor.dims() {
            &[count, _] if !self.markers.is_empty() => {
                tensor.reshape(&[&[count], dims].concat()).map_err(bad_operand)
            }
            _ => Ok(tensor.clone()),
        };
        let pairs = self.pairs(&slots(keys, &self.key_dims)?, &slots(values, &self.value_dims)?)?;
        *self.write() = Some(pairs.into_iter().filter(|(key, _)| !self.markers.contains(key)).collect());
        Ok(())
    }

    pub(super) fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        self.require_dtypes([keys.dtype(), default.dtype()])?;
        let (dims, width) = (self.value_dims_for(keys)?, self.width());
        if default.dims() != dims && default.dims() != self.value_dims {
            let shape = default.shape();
            return Err(self.refuse(format!("needs one default, or one for each key, not the shape {shape}")));
        }
        // Given a default for each key, an immutable or a dense table uses the first for all.
        let stride =
            if default.dims() == dims && self.is_mutable && self.markers.is_empty() { width } else { 0 };
        let (defaults, entries) = (cells(default)?, self.read());
        let entries = entries.as_ref().ok_or_else(|| self.never_filled())?;
        // Threads share the table, so keys and values are borrowed: to clone one is to write to its count.
        let keys = match keys.strings() {
            Ok(strings) if self.markers.is_empty() => strings,
            _ => self.usable_keys(keys)?.into(),
        };
        let found = keys
            .iter()
            .enumerate()
            .flat_map(|(at, key)| entries.get(key).map_or(&defaults[at * stride..][..width], |value| value));
        match self.dtypes[1].byte_size() {
            Some(size) => {
                let mut bytes = room_for(&dims, size)?;
                found.for_each(|cell| bytes.extend_from_slice(cell));
                Tensor::from_bytes(self.dtypes[1], &dims, bytes.into()).map_err(bad_operand)
            }
            None => {
                let mut strings = room_for(&dims, 1)?;
                strings.extend(found.cloned());
                from_cells(self.dtypes[1], &dims, strings)
            }
        }
    }

    /// TensorFlow promises no order. This one is by the keys' bytes.
    pub(super) fn export(&self) -> Result<Vec<Tensor>> {
        if !self.markers.is_empty() {
            return Err(Diagnostic::new(
                code::CANNOT_RUN,
                format!("cannot export the dense table `{}`", self.name),
            )
            .note("TensorFlow gives the slots of its own hash table, empty ones included"));
        }
        self.pairs_held().map(Vec::from)
    }

    pub(in crate::run::kernels) fn pairs_held(&self) -> Result<[Tensor; 2]> {
        if self.key_dims.iter().product::<usize>() != 1 {
            return Err(self.refuse("has vectors as keys, which cannot be listed"));
        }
        let entries = self.read();
        let mut pairs: Vec<_> = entries.as_ref().ok_or_else(|| self.never_filled())?.iter().collect();
        pairs.sort_unstable();
        let keys = pairs.iter().map(|&(key, _)| key.clone()).collect();
        let values = pairs.iter().flat_map(|(_, value)| value.iter().cloned()).collect();
        Ok([
            from_cells(self.dtypes[0], &[&[pairs.len()], &*self.key_dims].concat(), keys)?,
            from_cells(self.dtypes[1], &[&[pairs.len()], &*self.value_dims].concat(), values)?,
        ])
    }

    /// The inverse of [`Table::pairs_held`].
    pub(super) fn replace(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        *self.write() = Some(self.pairs(keys, values)?.into_iter().collect());
        Ok(())
    }

    /// Fills an immutable table. TensorFlow ignores a second filling that has as many entries.
    pub(super) fn fill(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.require_mutable(false)?;
        let (pairs, mut entries) = (self.pairs(keys, values)?, self.write());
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
