//! The files of a V1 checkpoint: each is a sorted table that lists some slices, and holds them as `TensorProto`s.

use std::fmt::Display;
use std::path::PathBuf;

use regraft_ir::{Diagnostic, Result};
use regraft_proto::wire::{self, Payload};
use regraft_proto::{BundleEntryProto, Message, TensorProto, TensorShapeProto, TensorSliceProto};
use regraft_tensor::{DType, Tensor};

use super::{Entries, Region, damaged_value, slices, table, typed_entry};
use crate::{code, file, graph};

/// One file. It is mapped only while a slice is read, so that what has been read does not stay in memory.
pub(super) struct Shard {
    pub(super) path: PathBuf,
    index: table::Index,
}

/// Describes the files' tensors as a V2 index would, with every one in slices.
pub(super) fn open(paths: impl Iterator<Item = PathBuf>) -> Result<(Entries, Vec<Shard>)> {
    let (mut entries, mut shards) = (Entries::new(), Vec::new());
    for path in paths {
        let damaged = |why: &dyn Display| {
            Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the checkpoint is damaged: {why}"))
                .in_file(&path)
                .help("copy all of the checkpoint's files again")
        };
        if !path.exists() {
            return Err(damaged(&"this file of it is missing"));
        }
        let contents = file::map(&path)?;
        let index = table::Index::read(&contents).map_err(|why| damaged(&why))?;
        let header = index.get(&contents, b"").map_err(|why| damaged(&why))?.unwrap_or_default();
        let list = messages(&header, 1).next().ok_or_else(|| damaged(&"it has no list of its tensors"))?;
        for tensor in messages(list, 1) {
            let (name, listed) =
                describe(tensor).ok_or_else(|| damaged(&"its list of tensors is malformed"))?;
            add(&mut entries, name, listed, shards.len() as i32)
                .ok_or_else(|| damaged_value(name, "its slices do not fit together").in_file(&path))?;
        }
        shards.push(Shard { path, index });
    }
    Ok((entries, shards))
}

impl Shard {
    pub(super) fn tensor(&self, key: &str, slice_key: &[u8], dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let damaged = |why: &dyn Display| damaged_value(key, why).in_file(&self.path);
        let row = self.index.get(&file::map(&self.path)?, slice_key).map_err(|why| damaged(&why))?;
        let row = row.ok_or_else(|| damaged(&"one of its slices is missing"))?;
        let encoded = messages(&row, 2).flat_map(|slice| messages(slice, 3)).next().unwrap_or_default();
        let values = TensorProto::decode(row.slice_ref(encoded)).map_err(|error| damaged(&error))?;
        graph::import_listed(&values, dtype, dims).map_err(|error| damaged(&error))
    }
}

/// The name (1), shape (2), type (3) and slices (4) of a tensor.
fn describe(tensor: &[u8]) -> Option<(&str, BundleEntryProto)> {
    let (mut name, mut entry) = (None, BundleEntryProto::default());
    for field in wire::fields(tensor) {
        match field.ok()? {
            (1, Payload::Delimited(text)) => name = str::from_utf8(text).ok(),
            (2, Payload::Delimited(shape)) => entry.shape = Some(TensorShapeProto::decode(shape).ok()?),
            (3, Payload::Number(dtype)) => entry.dtype = dtype.try_into().ok()?,
            (4, Payload::Delimited(slice)) => entry.slices.push(TensorSliceProto::decode(slice).ok()?),
            _ => {}
        }
    }
    Some((name?, entry))
}

fn add(entries: &mut Entries, name: &str, listed: BundleEntryProto, shard_id: i32) -> Option<()> {
    let (dims, _) = graph::import_dims(listed.shape.as_ref())?;
    for slice in &listed.slices {
        let entry = typed_entry(listed.dtype, &Region::of_slice(slice, &dims)?.dims());
        entries.insert(slices::key(name, slice), BundleEntryProto { shard_id, ..entry });
    }
    let whole = typed_entry(listed.dtype, &dims);
    let known = entries.entry(name.into()).or_insert_with(|| BundleEntryProto { shard_id, ..whole.clone() });
    known.slices.extend(listed.slices);
    ((known.dtype, &known.shape) == (whole.dtype, &whole.shape)).then_some(())
}

fn messages(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    wire::fields(message).filter_map(move |field| match field {
        Ok((found, Payload::Delimited(value))) if found == number => Some(value),
        _ => None,
    })
}
