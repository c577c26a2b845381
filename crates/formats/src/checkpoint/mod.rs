//! V2 checkpoints: a sorted table of entries in `PREFIX.index`, and their bytes in `PREFIX.data-*`.

mod locate;
mod slices;
mod table;
mod write;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::{Buf, Bytes};
use regraft_ir::{Diagnostic, Result, did_you_mean};
use regraft_proto::bundle_header_proto::Endianness;
use regraft_proto::{BundleEntryProto, BundleHeaderProto, Message};
use regraft_tensor::{DType, Tensor};

pub(crate) use self::locate::{beside, is_part, prefix_of_model};
pub(crate) use self::slices::Region;
pub use self::write::CheckpointWriter;
use crate::{code, file, graph};

/// How much of a tensor is in memory at a time, when it only passes through.
const CHUNK_BYTES: usize = 1 << 20;

/// A V2 checkpoint. Its tensors are read on demand, from memory maps, and their checksums are compared.
pub struct Checkpoint {
    prefix: PathBuf,
    /// Holds the keys of slices too, which start with a zero byte.
    entries: BTreeMap<Vec<u8>, BundleEntryProto>,
    shard_count: i32,
    shards: BTreeMap<i32, OnceLock<Result<Bytes>>>,
}

impl Checkpoint {
    /// Reads the index of a checkpoint that is given by its prefix, one of its files, or its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Checkpoint> {
        let prefix = locate::prefix(path.as_ref())?;
        let index = file::with_suffix(&prefix, ".index");
        let damaged = |why: &dyn Display| {
            Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the checkpoint's index is damaged: {why}"))
                .in_file(&index)
                .help("copy it again")
        };
        let mut rows = table::read(&file::map(&index)?).map_err(|why| damaged(&why))?.into_iter();
        let header = rows.next().filter(|(key, _)| key.is_empty());
        let header = header.and_then(|(_, value)| BundleHeaderProto::decode(value).ok());
        let header = header.ok_or_else(|| damaged(&"it has no header"))?;
        if header.endianness() != Endianness::Little {
            let message = "the checkpoint is from a big-endian machine, which regraft cannot read";
            return Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message).in_file(&index));
        }
        let entries = rows.map(|(key, value)| BundleEntryProto::decode(value).map(|entry| (key, entry)));
        let entries: BTreeMap<_, _> = entries.collect::<Result<_, _>>().map_err(|error| damaged(&error))?;
        let shards = entries.values().map(|entry| (entry.shard_id, OnceLock::new())).collect();
        Ok(Checkpoint { prefix, entries, shard_count: header.num_shards, shards })
    }

    /// What its files' names start with.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The keys of its tensors, sorted.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().filter(|key| !key.starts_with(&[0])).filter_map(|key| str::from_utf8(key).ok())
    }

    /// Whether it has a tensor under this key.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key.as_bytes())
    }

    /// A whole tensor, put together if it was saved in slices.
    pub fn read(&self, key: &str) -> Result<Tensor> {
        self.read_region(key, None)
    }

    /// Part of a tensor, however it was sliced when saved.
    pub(crate) fn read_region(&self, key: &str, region: Option<&Region>) -> Result<Tensor> {
        let entry = self.entries.get(key.as_bytes()).ok_or_else(|| {
            Diagnostic::new(code::MISSING_KEY, format!("the checkpoint has no key `{key}`"))
                .in_file(&self.prefix)
                .maybe_help(did_you_mean(key, self.keys()))
        })?;
        if entry.slices.is_empty() && region.is_none() {
            return self.read_entry(key, entry);
        }
        let (dtype, dims) = self.type_of(key, entry)?;
        let whole = Region::whole(&dims);
        let wanted = region.unwrap_or(&whole);
        if wanted.full_dims() != dims {
            let message = format!("`{key}` is saved with the shape {dims:?}, not {:?}", wanted.full_dims());
            return Err(Diagnostic::new(code::MISMATCHED_VALUE, message).in_file(&self.prefix));
        }
        let mut parts = Vec::new();
        if entry.slices.is_empty() {
            parts.push((whole.clone(), self.read_entry(key, entry)?));
        }
        for slice in &entry.slices {
            let stored = Region::of_slice(slice, &dims).zip(self.entries.get(&slices::key(key, slice)));
            let (region, entry) = stored.ok_or_else(|| self.damaged(key, "one of its slices is missing"))?;
            if region.overlaps(wanted) {
                parts.push((region, self.read_entry(key, entry)?));
            }
        }
        wanted.assemble(dtype, &parts).ok_or_else(|| self.damaged(key, "its slices do not fit together"))
    }

    /// The endings that, after the prefix, name its files. The index is last, since it announces the others.
    pub(crate) fn file_suffixes(&self) -> impl Iterator<Item = String> {
        (0..self.shard_count).map(|shard| self.shard_suffix(shard)).chain([".index".into()])
    }

    fn shard_suffix(&self, shard: i32) -> String {
        shard_suffix(shard, self.shard_count)
    }

    fn type_of(&self, key: &str, entry: &BundleEntryProto) -> Result<(DType, Vec<usize>)> {
        let dtype = DType::from_number(entry.dtype).unwrap_or(DType::Unknown);
        if dtype.is_handle() || dtype == DType::Unknown {
            let message = format!("`{key}` is of type {dtype}, which only TensorFlow can read");
            return Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message).in_file(&self.prefix));
        }
        let shape = graph::import_dims(entry.shape.as_ref());
        Ok((dtype, shape.ok_or_else(|| self.damaged(key, "its shape is impossible"))?.0))
    }

    fn read_entry(&self, key: &str, entry: &BundleEntryProto) -> Result<Tensor> {
        let (dtype, dims) = self.type_of(key, entry)?;
        let path = file::with_suffix(&self.prefix, &self.shard_suffix(entry.shard_id));
        let shard = self.shards[&entry.shard_id].get_or_init(|| file::map(&path)).clone();
        let shard = shard.map_err(|error| match path.exists() {
            true => error,
            false => {
                Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the file that holds `{key}` is missing"))
                    .in_file(&path)
                    .help("copy all of the checkpoint's files again")
            }
        })?;
        let damaged = |why: &dyn Display| damaged_value(key, why).in_file(&path);

        let range = usize::try_from(entry.offset).ok().zip(usize::try_from(entry.size).ok());
        let bytes = range.and_then(|(offset, size)| shard.get(offset..)?.get(..size));
        let bytes = shard.slice_ref(bytes.ok_or_else(|| damaged(&"the file ends before it does"))?);
        let (tensor, checksum) = match dtype {
            DType::String => strings(bytes, dims.iter().product())
                .map(|(strings, checksum)| (Tensor::from_strings(&dims, strings), checksum))
                .ok_or_else(|| damaged(&"the lengths of its strings are wrong"))?,
            _ => (Tensor::from_bytes(dtype, &dims, bytes.clone()), crc32c::crc32c(&bytes)),
        };
        if masked(checksum) != entry.crc32c {
            return Err(damaged(&"its checksum is wrong").note("the index may be from another checkpoint"));
        }
        tensor.map_err(|error| damaged(&error))
    }

    fn damaged(&self, key: &str, why: &str) -> Diagnostic {
        damaged_value(key, &why).in_file(file::with_suffix(&self.prefix, ".index"))
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint").field(&self.prefix).finish()
    }
}

fn damaged_value(key: &str, why: &dyn Display) -> Diagnostic {
    Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the saved value of `{key}` is damaged: {why}"))
        .help("copy all of the checkpoint's files again")
}

/// Splits the lengths, their checksum and the contents.
fn strings(mut bytes: Bytes, count: usize) -> Option<(Vec<Bytes>, u32)> {
    let lengths = graph::split_lengths(&mut bytes, count)?;
    let of_lengths = lengths.iter().fold(0, |checksum, &length| append_length(checksum, length as u64));
    let of_all = crc32c::crc32c_append(of_lengths, &bytes);
    if bytes.try_get_u32_le().ok()? != masked(of_lengths) {
        return None;
    }
    let strings = lengths.into_iter().map(|length| (length <= bytes.len()).then(|| bytes.split_to(length)));
    Some((strings.collect::<Option<_>>().filter(|_| bytes.is_empty())?, of_all))
}

/// Checksums take a string's length as a `u32` where it fits.
fn append_length(checksum: u32, length: u64) -> u32 {
    match u32::try_from(length) {
        Ok(length) => crc32c::crc32c_append(checksum, &length.to_le_bytes()),
        Err(_) => crc32c::crc32c_append(checksum, &length.to_le_bytes()),
    }
}

fn shard_suffix(shard: i32, count: i32) -> String {
    format!(".data-{shard:05}-of-{count:05}")
}

/// A CRC-32C as TensorFlow stores it.
fn masked(checksum: u32) -> u32 {
    checksum.rotate_right(15).wrapping_add(0xa282_ead8)
}
