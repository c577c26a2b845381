//! Writes a V2 checkpoint a tensor at a time.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use prost::encoding::encode_varint;
use regraft_ir::{Diagnostic, Result};
use regraft_proto::{BundleEntryProto, BundleHeaderProto, Message, VersionDef};
use regraft_tensor::{DType, Tensor};

use super::bundle::{append_length, shard_suffix};
use super::{CHUNK_BYTES, Checkpoint, Entries, Region, locate, masked, slices, table, typed_entry};
use crate::code;
use crate::file::{self, Staged};

/// Writes a V2 checkpoint of one shard. Each tensor goes to disk as it is added, in any order of keys.
///
/// Nothing appears under the prefix until [`CheckpointWriter::finish`], so it may be that of the input.
pub struct CheckpointWriter {
    prefix: PathBuf,
    data: BufWriter<File>,
    staged: Staged,
    offset: u64,
    entries: Entries,
}

impl CheckpointWriter {
    /// Starts `PREFIX.index` and `PREFIX.data-00000-of-00001`.
    pub fn create(prefix: impl AsRef<Path>) -> Result<CheckpointWriter> {
        let prefix = prefix.as_ref().to_owned();
        if prefix.is_dir() || prefix.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let message = "a checkpoint is named by the start of its files' names, and this is a folder";
            let help = format!("give a prefix in it, such as `{}`", prefix.join("model.ckpt").display());
            return Err(Diagnostic::new(code::CANNOT_WRITE, message).in_file(&prefix).help(help));
        }
        let (data, staged) = Staged::open(&file::with_suffix(&prefix, &shard_suffix(0, 1)))?;
        Ok(CheckpointWriter { prefix, data, staged, offset: 0, entries: Entries::new() })
    }

    /// Whether a tensor, or a slice of one, has been added under this key.
    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key.as_bytes())
    }

    /// Adds a whole tensor.
    pub fn add(&mut self, key: &str, tensor: &Tensor) -> Result<()> {
        self.add_region(key, None, tensor)
    }

    /// Adds a whole tensor, or with a region one slice of a partitioned one.
    pub(crate) fn add_region(&mut self, key: &str, region: Option<&Region>, tensor: &Tensor) -> Result<()> {
        let stored_key = self.claim(key, region, tensor.dtype().number())?;
        if tensor.dtype().is_handle() {
            return Err(self.cannot_save(key, format!("it is a {}, not data", tensor.dtype())));
        }
        let start = self.offset;
        let checksum = self.write_tensor(tensor).map_err(|error| self.cannot_save(key, error))?;
        self.record(stored_key, typed_entry(tensor.dtype().number(), tensor.dims()), start, masked(checksum));
        Ok(())
    }

    /// Adds another checkpoint's tensor, of any type and in the slices that it has, without holding it in memory.
    pub fn add_copy(&mut self, key: &str, source: &Checkpoint, source_key: &str) -> Result<()> {
        let parts = source.parts(source_key)?;
        for part in &parts {
            let is_whole = parts.len() == 1 && part.region == Region::whole(part.region.full_dims());
            let region = (!is_whole).then_some(&part.region);
            let Some(stored) = source.stored(source_key, part)? else {
                self.add_region(key, region, &source.read_part(source_key, part)?)?;
                continue;
            };
            let (stored_key, start) = (self.claim(key, region, part.entry.dtype)?, self.offset);
            stored.stream(part.region.len(), &mut |bytes| {
                self.write(bytes).map_err(|error| self.cannot_save(key, error))
            })?;
            self.record(stored_key, part.entry.clone(), start, part.entry.crc32c);
        }
        Ok(())
    }

    /// Writes the index, and puts the checkpoint in the place of any other of its prefix.
    pub fn finish(mut self) -> Result<()> {
        let data_path = file::with_suffix(&self.prefix, &shard_suffix(0, 1));
        let index = self.complete()?;
        let mut stale = locate::shards_of(&self.prefix);
        if stale.contains(&data_path) {
            stale.extend(self.bridge()?);
        }
        self.staged.commit()?;
        index.commit()?;
        for path in stale.iter().filter(|path| **path != data_path) {
            if let Err(error) = fs::remove_file(path) {
                tracing::warn!("cannot remove {}, which is no longer needed: {error}", path.display());
            }
        }
        Ok(())
    }

    /// The data and the index, for a prefix that is known to be free.
    pub(super) fn stage(mut self) -> Result<Vec<Staged>> {
        let index = self.complete()?;
        Ok(vec![self.staged, index])
    }

    /// Sorted, and without those of slices.
    pub(super) fn keys(&self) -> Vec<String> {
        let keys = self.entries.keys().filter(|key| !key.starts_with(&[0]));
        keys.map(|key| String::from_utf8_lossy(key).into_owned()).collect()
    }

    fn complete(&mut self) -> Result<Staged> {
        self.data.flush().map_err(|error| file::cannot_write(&self.prefix, error))?;
        self.stage_index(1)
    }

    /// Two files cannot be replaced in one step, and between two renames the old index would describe the new
    /// data. So first an index takes over that finds the new data under a second name, which this returns.
    fn bridge(&self) -> Result<Option<PathBuf>> {
        let name = |count| file::with_suffix(&self.prefix, &shard_suffix(0, count));
        let count = (2..i32::MAX).find(|&count| !name(count).exists()).unwrap_or(i32::MAX);
        let index = self.stage_index(count)?;
        if self.staged.link(&name(count)).is_err() {
            // Not every file system has links. There, checksums tell of an interruption.
            return Ok(None);
        }
        index.commit().inspect_err(|_| drop(fs::remove_file(name(count))))?;
        Ok(Some(name(count)))
    }

    fn stage_index(&self, num_shards: i32) -> Result<Staged> {
        let version = Some(VersionDef { producer: 1, ..VersionDef::default() });
        let header = BundleHeaderProto { num_shards, version, ..BundleHeaderProto::default() };
        let entries = self.entries.iter().map(|(key, entry)| (&key[..], entry.encode_to_vec()));
        let rows = [(&[][..], header.encode_to_vec())].into_iter().chain(entries);
        Staged::new(&file::with_suffix(&self.prefix, ".index"), |out| table::write(out, rows))
    }

    /// Checks that the key, or this region of it, is free. Gives the key that the data goes under.
    fn claim(&mut self, key: &str, region: Option<&Region>, dtype: i32) -> Result<Vec<u8>> {
        if key.is_empty() || key.starts_with('\0') {
            return Err(self.cannot_save(key, "a key cannot be empty, or start with a zero byte"));
        }
        let Some(region) = region else {
            return match self.contains(key) {
                true => Err(self.cannot_save(key, "another tensor has that key")),
                false => Ok(key.into()),
            };
        };
        let whole = typed_entry(dtype, region.full_dims());
        if let Some(known) = self.entries.get(key.as_bytes()) {
            let mut taken = known.slices.iter().map(|slice| Region::of_slice(slice, region.full_dims()));
            if known.slices.is_empty()
                || (known.dtype, &known.shape) != (whole.dtype, &whole.shape)
                || taken.any(|taken| taken.is_none_or(|taken| taken.overlaps(region)))
            {
                return Err(self.cannot_save(key, "its slices do not fit together"));
            }
        }
        let slice = region.to_slice();
        let stored_key = slices::key(key, &slice);
        self.entries.entry(key.into()).or_insert(whole).slices.push(slice);
        Ok(stored_key)
    }

    fn record(&mut self, stored_key: Vec<u8>, entry: BundleEntryProto, start: u64, crc32c: u32) {
        let (offset, size) = (start as i64, (self.offset - start) as i64);
        self.entries.insert(stored_key, BundleEntryProto { shard_id: 0, offset, size, crc32c, ..entry });
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.data.write_all(bytes)
    }

    /// Gives the checksum. A splat is never written out in memory.
    fn write_tensor(&mut self, tensor: &Tensor) -> io::Result<u32> {
        let single = tensor.single().filter(|_| tensor.is_splat());
        let stored = single.as_ref().unwrap_or(tensor);
        if tensor.dtype() == DType::String {
            let strings = stored.strings().map_err(io::Error::other)?;
            return self.write_strings(strings.iter().map(|string| &string[..]).cycle().take(tensor.len()));
        }
        let bytes = stored.bytes().map_err(io::Error::other)?;
        let repeated = single.map(|_| bytes.repeat(tensor.len().min(CHUNK_BYTES / bytes.len())));
        let mut left = tensor.len().saturating_mul(tensor.dtype().byte_size().unwrap_or(0));
        let mut checksum = 0;
        for chunk in repeated.as_deref().unwrap_or(&bytes).chunks(CHUNK_BYTES).cycle() {
            let chunk = &chunk[..chunk.len().min(left)];
            checksum = crc32c::crc32c_append(checksum, chunk);
            self.write(chunk)?;
            left -= chunk.len();
            if left == 0 {
                break;
            }
        }
        Ok(checksum)
    }

    fn write_strings<'a>(&mut self, mut strings: impl Iterator<Item = &'a [u8]> + Clone) -> io::Result<u32> {
        let (mut checksum, mut varint) = (0, Vec::new());
        for string in strings.clone() {
            varint.clear();
            encode_varint(string.len() as u64, &mut varint);
            self.write(&varint)?;
            checksum = append_length(checksum, string.len() as u64);
        }
        let of_lengths = masked(checksum).to_le_bytes();
        self.write(&of_lengths)?;
        strings.try_fold(crc32c::crc32c_append(checksum, &of_lengths), |checksum, string| {
            self.write(string).map(|()| crc32c::crc32c_append(checksum, string))
        })
    }

    fn cannot_save(&self, key: &str, why: impl Display) -> Diagnostic {
        Diagnostic::new(code::CANNOT_WRITE, format!("cannot save `{key}`: {why}")).in_file(&self.prefix)
    }
}
