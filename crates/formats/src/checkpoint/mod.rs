//! Checkpoints. Both versions are read, and V2 is written.

mod bundle;
mod copy;
mod locate;
mod objects;
mod slices;
mod table;
mod v1;
mod write;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Result, did_you_mean};
use regraft_proto::tensor_shape_proto::Dim;
use regraft_proto::{BundleEntryProto, TensorShapeProto};
use regraft_tensor::{DType, Tensor};

use self::bundle::{Stored, shard_suffix};
pub use self::copy::KeyEdits;
use self::locate::Found;
pub(crate) use self::locate::{beside, is_part, prefix_of_model};
pub use self::objects::OBJECT_GRAPH;
pub(crate) use self::slices::Region;
pub use self::write::CheckpointWriter;
use crate::file::Staged;
use crate::{code, file, graph};

/// How much of a tensor is in memory at a time, when it only passes through.
const CHUNK_BYTES: usize = 1 << 20;

/// By key. It holds the keys of slices too, which start with a zero byte.
type Entries = BTreeMap<Vec<u8>, BundleEntryProto>;

/// A V1 or V2 checkpoint. Its tensors are read on demand, and their checksums are compared then.
pub struct Checkpoint {
    prefix: PathBuf,
    entries: Entries,
    files: Files,
}

enum Files {
    V1(Vec<v1::Shard>),
    V2 { shard_count: i32 },
}

/// What a checkpoint says of a tensor, without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedTensor {
    /// The element type.
    pub dtype: DType,
    /// The sizes of the whole tensor.
    pub dims: Vec<usize>,
    /// How many parts it is saved in; 1 unless it is partitioned.
    pub slices: usize,
}

/// A tensor that is saved whole, or one of its slices.
struct Part<'a> {
    region: Region,
    stored_key: &'a [u8],
    entry: &'a BundleEntryProto,
}

impl Checkpoint {
    /// Reads the index of a checkpoint that is given by its prefix, one of its files, or its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Checkpoint> {
        match locate::find(path.as_ref())? {
            Found::V2(prefix) => {
                let (entries, shard_count) = bundle::read_index(&file::with_suffix(&prefix, ".index"))?;
                Ok(Checkpoint { prefix, entries, files: Files::V2 { shard_count } })
            }
            Found::V1(prefix, shard_count) => {
                let (entries, shards) = v1::open(locate::v1_files(&prefix, shard_count))?;
                Ok(Checkpoint { prefix, entries, files: Files::V1(shards) })
            }
        }
    }

    /// What its files' names start with.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The version of its format: 1 or 2.
    pub fn version(&self) -> u32 {
        if matches!(self.files, Files::V1(_)) { 1 } else { 2 }
    }

    /// The keys of its tensors, sorted.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.raw_keys().filter_map(|key| str::from_utf8(key).ok())
    }

    /// Whether it has a tensor under this key.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key.as_bytes())
    }

    /// Refuses a checkpoint with a key that is not UTF-8, which [`Checkpoint::keys`] leaves out.
    pub fn require_text_keys(&self) -> Result<()> {
        let Some(key) = self.raw_keys().find(|key| str::from_utf8(key).is_err()) else { return Ok(()) };
        let message = format!("the key `{}` is not UTF-8", key.escape_ascii());
        Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message).in_file(&self.prefix))
    }

    /// A tensor's type and shape.
    pub fn describe(&self, key: &str) -> Result<SavedTensor> {
        let entry = self.entry(key)?;
        let dims = graph::import_dims(entry.shape.as_ref());
        let (dims, _) = dims.ok_or_else(|| self.damaged(key, "its shape is impossible"))?;
        let dtype = DType::from_number(entry.dtype).unwrap_or(DType::Unknown);
        Ok(SavedTensor { dtype, dims, slices: entry.slices.len().max(1) })
    }

    /// A whole tensor, put together if it was saved in slices.
    pub fn read(&self, key: &str) -> Result<Tensor> {
        self.read_region(key, None)
    }

    /// Compares a tensor's checksums, whatever its type, without keeping it in memory.
    pub fn check(&self, key: &str) -> Result<()> {
        self.parts(key)?.iter().try_for_each(|part| match self.stored(key, part)? {
            Some(stored) => stored.stream(part.region.len(), &mut |_| Ok(())),
            None => self.read_part(key, part).map(drop),
        })
    }

    /// Part of a tensor, however it was sliced when saved.
    pub(crate) fn read_region(&self, key: &str, region: Option<&Region>) -> Result<Tensor> {
        let SavedTensor { dtype, dims, .. } = self.describe(key)?;
        if dtype.is_handle() || dtype == DType::Unknown {
            let message = format!("`{key}` is of type {dtype}, which only TensorFlow can read");
            return Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message).in_file(&self.prefix));
        }
        let whole = Region::whole(&dims);
        let wanted = region.unwrap_or(&whole);
        if wanted.full_dims() != dims {
            let message = format!("`{key}` is saved with the shape {dims:?}, not {:?}", wanted.full_dims());
            return Err(Diagnostic::new(code::MISMATCHED_VALUE, message).in_file(&self.prefix));
        }
        let parts = self.parts(key)?.into_iter().filter(|part| part.region.overlaps(wanted));
        let parts = parts.map(|part| self.read_part(key, &part).map(|tensor| (part.region, tensor)));
        let tensor = wanted.assemble(dtype, &parts.collect::<Result<Vec<_>>>()?);
        tensor.ok_or_else(|| self.damaged(key, "its slices do not fit together"))
    }

    /// The files of a V2 copy, unless a value is damaged. The index is last, since it announces the others.
    pub(crate) fn stage_copy(&self, prefix: &Path) -> Result<Vec<Staged>> {
        let Files::V2 { shard_count } = self.files else {
            return self.edited(prefix, &KeyEdits::default())?.stage();
        };
        let suffixes = (0..shard_count).map(|shard| shard_suffix(shard, shard_count));
        // A link may lead to any file of the user's. Of that, only what the index has a checksum for is copied.
        let shards = suffixes.clone().map(|suffix| file::with_suffix(&self.prefix, &suffix));
        if shards.take_while(|shard| shard.exists()).any(|shard| shard.is_symlink()) {
            return self.edited(prefix, &KeyEdits::default())?.stage();
        }
        self.keys().try_for_each(|key| self.check(key))?;
        let copies = suffixes.chain([".index".into()]).map(|suffix| {
            Staged::copy(&file::with_suffix(&self.prefix, &suffix), &file::with_suffix(prefix, &suffix))
        });
        copies.collect()
    }

    fn raw_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.keys().map(Vec::as_slice).filter(|key| !key.starts_with(&[0]))
    }

    fn entry(&self, key: &str) -> Result<&BundleEntryProto> {
        self.entries.get(key.as_bytes()).ok_or_else(|| {
            Diagnostic::new(code::MISSING_KEY, format!("the checkpoint has no key `{key}`"))
                .in_file(&self.prefix)
                .maybe_help(did_you_mean(key, self.keys()))
        })
    }

    fn parts<'a>(&'a self, key: &'a str) -> Result<Vec<Part<'a>>> {
        let (whole, dims) = (self.entry(key)?, self.describe(key)?.dims);
        if whole.slices.is_empty() {
            return Ok(vec![Part { region: Region::whole(&dims), stored_key: key.as_bytes(), entry: whole }]);
        }
        let parts = whole.slices.iter().map(|slice| {
            let stored = self.entries.get_key_value(&slices::key(key, slice));
            let (stored_key, entry) =
                stored.ok_or_else(|| self.damaged(key, "one of its slices is missing"))?;
            let dims_of_slice = graph::import_dims(entry.shape.as_ref()).map(|(dims, _)| dims);
            let region = Region::of_slice(slice, &dims)
                .filter(|region| entry.dtype == whole.dtype && dims_of_slice == Some(region.dims()))
                .ok_or_else(|| self.damaged(key, "its slices do not fit together"))?;
            Ok(Part { region, stored_key, entry })
        });
        parts.collect()
    }

    fn read_part(&self, key: &str, part: &Part<'_>) -> Result<Tensor> {
        let (dtype, dims) = (self.describe(key)?.dtype, part.region.dims());
        match &self.files {
            Files::V1(shards) => {
                shards[part.entry.shard_id as usize].tensor(key, part.stored_key, dtype, &dims)
            }
            Files::V2 { .. } => Stored::open(key, part.entry, self.file_of(part.entry))?.tensor(dtype, &dims),
        }
    }

    /// `None` in V1, whose bytes mean nothing until they are decoded.
    fn stored<'a>(&self, key: &'a str, part: &Part<'a>) -> Result<Option<Stored<'a>>> {
        (self.version() == 2).then(|| Stored::open(key, part.entry, self.file_of(part.entry))).transpose()
    }

    fn file_of(&self, entry: &BundleEntryProto) -> PathBuf {
        match &self.files {
            Files::V1(shards) => shards[entry.shard_id as usize].path.clone(),
            Files::V2 { shard_count } => {
                file::with_suffix(&self.prefix, &shard_suffix(entry.shard_id, *shard_count))
            }
        }
    }

    /// For a fault in what the checkpoint says of a key, rather than in its data.
    fn damaged(&self, key: &str, why: &str) -> Diagnostic {
        damaged_value(key, why).in_file(match (&self.files, self.entries.get(key.as_bytes())) {
            (Files::V1(_), Some(entry)) => self.file_of(entry),
            _ => file::with_suffix(&self.prefix, ".index"),
        })
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint").field(&self.prefix).finish()
    }
}

fn damaged_value(key: &str, why: impl Display) -> Diagnostic {
    Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the saved value of `{key}` is damaged: {why}"))
        .help("copy all of the checkpoint's files again")
}

fn typed_entry(dtype: i32, dims: &[usize]) -> BundleEntryProto {
    let dim = dims.iter().map(|&size| Dim { size: size as i64, ..Dim::default() }).collect();
    let shape = Some(TensorShapeProto { dim, ..TensorShapeProto::default() });
    BundleEntryProto { dtype, shape, ..BundleEntryProto::default() }
}

/// A CRC-32C as TensorFlow stores it.
pub fn masked(checksum: u32) -> u32 {
    checksum.rotate_right(15).wrapping_add(0xa282_ead8)
}
