//! The files of a V2 checkpoint: a sorted table of entries in `PREFIX.index`, and their bytes in `PREFIX.data-*`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use regraft_ir::{Diagnostic, Result};
use regraft_proto::bundle_header_proto::Endianness;
use regraft_proto::{BundleEntryProto, BundleHeaderProto, Message};
use regraft_tensor::{DType, Tensor};

use super::{CHUNK_BYTES, Entries, damaged_value, masked, table};
use crate::{code, file, graph};

/// A smaller value is copied rather than mapped, since a process may have only so many maps.
const LEAST_MAPPED_BYTES: usize = 256 << 10;

const BAD_LENGTHS: &str = "the lengths of its elements are wrong";

/// The entries, and the number of shards.
pub(super) fn read_index(path: &Path) -> Result<(Entries, i32)> {
    let damaged = |why: &dyn Display| {
        Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the checkpoint's index is damaged: {why}"))
            .in_file(path)
            .help("copy it again")
    };
    let mut rows = table::read(&file::map(path)?).map_err(|why| damaged(&why))?.into_iter();
    let header = rows.next().filter(|(key, _)| key.is_empty());
    let header = header.and_then(|(_, value)| BundleHeaderProto::decode(value).ok());
    let header = header.ok_or_else(|| damaged(&"it has no header"))?;
    if header.endianness() != Endianness::Little {
        let message = "the checkpoint is from a big-endian machine, which regraft cannot read";
        return Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message).in_file(path));
    }
    let entries = rows.map(|(key, value)| BundleEntryProto::decode(value).map(|entry| (key, entry)));
    Ok((entries.collect::<Result<_, _>>().map_err(|error| damaged(&error))?, header.num_shards))
}

pub(super) fn shard_suffix(shard: i32, count: i32) -> String {
    format!(".data-{shard:05}-of-{count:05}")
}

/// Checksums take a string's length as a `u32` where it fits.
pub(super) fn append_length(checksum: u32, length: u64) -> u32 {
    match u32::try_from(length) {
        Ok(length) => crc32c::crc32c_append(checksum, &length.to_le_bytes()),
        Err(_) => crc32c::crc32c_append(checksum, &length.to_le_bytes()),
    }
}

/// The bytes of one tensor or slice, known to lie within their file.
pub(super) struct Stored<'a> {
    key: &'a str,
    entry: &'a BundleEntryProto,
    path: PathBuf,
    /// At the first byte.
    file: File,
}

impl<'a> Stored<'a> {
    pub(super) fn open(key: &'a str, entry: &'a BundleEntryProto, path: PathBuf) -> Result<Stored<'a>> {
        let opened = File::open(&path).and_then(|mut file| {
            let length = file.metadata()?.len();
            file.seek(SeekFrom::Start(length.min(entry.offset as u64))).map(|_| (file, length))
        });
        let (file, length) = opened.map_err(|error| cannot_read(key, &path, &error))?;
        let end = entry.offset.checked_add(entry.size).filter(|_| entry.offset >= 0 && entry.size >= 0);
        let stored = Stored { key, entry, path, file };
        match end.is_some_and(|end| end as u64 <= length) {
            true => Ok(stored),
            false => Err(stored.damaged("the file ends before it does")),
        }
    }

    /// A large tensor has a map of its own, so its memory is given back when it is dropped.
    pub(super) fn tensor(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let bytes = self.bytes().map_err(|error| cannot_read(self.key, &self.path, &error))?;
        let (tensor, checksum) = match dtype {
            DType::String => strings(bytes, dims.iter().product())
                .map(|(strings, checksum)| (Tensor::from_strings(dims, strings), checksum))
                .ok_or_else(|| self.damaged(BAD_LENGTHS))?,
            _ => (Tensor::from_bytes(dtype, dims, bytes.clone()), crc32c::crc32c(&bytes)),
        };
        self.compare(checksum)?;
        tensor.map_err(|error| self.damaged(error))
    }

    /// Hands the bytes on a chunk at a time, whatever their type, and fails at the end if they were damaged.
    pub(super) fn stream(&self, count: usize, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let size = self.entry.size as u64;
        let source = BufReader::new((&self.file).take(size));
        let chunk = vec![0; size.clamp(4, CHUNK_BYTES as u64) as usize];
        let mut stream = Stream { stored: self, source, sink, chunk, left: size, checksum: 0 };
        match DType::from_number(self.entry.dtype) {
            Some(DType::String) => stream.strings(count)?,
            Some(DType::Variant) => stream.variants(count)?,
            dtype => {
                let width = dtype.and_then(DType::byte_size);
                if width.is_some_and(|width| (count as u64).checked_mul(width as u64) != Some(size)) {
                    return Err(self.damaged("its size does not fit its shape"));
                }
                stream.pass(size)?;
            }
        }
        if stream.left > 0 { Err(self.damaged(BAD_LENGTHS)) } else { self.compare(stream.checksum) }
    }

    fn bytes(&self) -> io::Result<Bytes> {
        let size = usize::try_from(self.entry.size).map_err(io::Error::other)?;
        if size >= LEAST_MAPPED_BYTES
            && let Ok(bytes) = file::map_range(&self.file, self.entry.offset as u64, size)
        {
            return Ok(bytes);
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size)?;
        (&self.file).take(size as u64).read_to_end(&mut bytes).map(|_| bytes.into())
    }

    fn compare(&self, checksum: u32) -> Result<()> {
        match masked(checksum) == self.entry.crc32c || cfg!(fuzzing) {
            true => Ok(()),
            false => {
                Err(self.damaged("its checksum is wrong").note("the index may be from another checkpoint"))
            }
        }
    }

    fn damaged(&self, why: impl Display) -> Diagnostic {
        damaged_value(self.key, why).in_file(&self.path)
    }
}

/// Follows a value's layout, since the checksum of strings and variants is not that of their bytes.
struct Stream<'a, R> {
    stored: &'a Stored<'a>,
    source: R,
    sink: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    chunk: Vec<u8>,
    left: u64,
    checksum: u32,
}

impl<R: Read> Stream<'_, R> {
    fn strings(&mut self, count: usize) -> Result<()> {
        let mut total = 0u64;
        for _ in 0..count {
            let length = self.length()?;
            self.checksum = append_length(self.checksum, length);
            total = total.saturating_add(length);
        }
        self.pass(total.saturating_add(4))
    }

    /// Each has its length, a message, and the checksum so far.
    fn variants(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| {
            let length = self.length()?;
            self.checksum = crc32c::crc32c_append(self.checksum, &length.to_le_bytes());
            self.pass(length.saturating_add(4))
        })
    }

    fn length(&mut self) -> Result<u64> {
        let mut length = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.take(1)?[0];
            length |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(length);
            }
        }
        Err(self.stored.damaged(BAD_LENGTHS))
    }

    /// Hands on bytes that the checksum takes as they are.
    fn pass(&mut self, mut size: u64) -> Result<()> {
        while size > 0 {
            let (step, before) = (size.min(self.chunk.len() as u64), self.checksum);
            self.checksum = crc32c::crc32c_append(before, self.take(step as usize)?);
            size -= step;
        }
        Ok(())
    }

    fn take(&mut self, size: usize) -> Result<&[u8]> {
        let (stored, bytes) = (self.stored, &mut self.chunk[..size]);
        self.left = self.left.checked_sub(size as u64).ok_or_else(|| stored.damaged(BAD_LENGTHS))?;
        self.source.read_exact(bytes).map_err(|error| cannot_read(stored.key, &stored.path, &error))?;
        (self.sink)(bytes)?;
        Ok(bytes)
    }
}

/// Splits the lengths, their checksum and the contents.
fn strings(mut bytes: Bytes, count: usize) -> Option<(Vec<Bytes>, u32)> {
    let lengths = graph::split_lengths(&mut bytes, count)?;
    let of_lengths = lengths.iter().fold(0, |checksum, &length| append_length(checksum, length as u64));
    let of_all = crc32c::crc32c_append(of_lengths, &bytes);
    if bytes.try_get_u32_le().ok()? != masked(of_lengths) && !cfg!(fuzzing) {
        return None;
    }
    let strings = lengths.into_iter().map(|length| (length <= bytes.len()).then(|| bytes.split_to(length)));
    Some((strings.collect::<Option<_>>().filter(|_| bytes.is_empty())?, of_all))
}

fn cannot_read(key: &str, path: &Path, error: &io::Error) -> Diagnostic {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Diagnostic::new(code::DAMAGED_CHECKPOINT, format!("the file that holds `{key}` is missing"))
                .help("copy all of the checkpoint's files again")
        }
        _ => Diagnostic::new(code::CANNOT_READ, format!("cannot read the file that holds `{key}`: {error}")),
    }
    .in_file(path)
}
