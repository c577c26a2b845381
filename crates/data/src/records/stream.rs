//! A file's bytes, decompressed, a few at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use regraft_ir::{Diagnostic, Result};

use super::{detect, snappy};
use crate::code;

/// The most that one record or line may take, which is also protobuf's limit.
pub(crate) const MAX_RECORD_BYTES: usize = i32::MAX as usize;

const TOO_LARGE: &str = "a record is too large for the memory";

const CHUNK: usize = 1 << 17;

/// Enough to hold Snappy's first block.
const SAMPLE: u64 = 1 << 19;

/// How a whole file is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Zlib,
    Snappy,
}

impl Compression {
    const NAMES: [(&str, Compression); 4] = [
        ("", Compression::None),
        ("GZIP", Compression::Gzip),
        ("ZLIB", Compression::Zlib),
        ("SNAPPY", Compression::Snappy),
    ];

    /// From the name that TensorFlow's ops take.
    pub(crate) fn named(name: &[u8]) -> Option<Compression> {
        Compression::NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, kind)| kind)
    }

    pub(crate) fn name(self) -> &'static str {
        Compression::NAMES.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }
}

pub(crate) struct Stream {
    pub(crate) path: PathBuf,
    source: Box<dyn Read + Send>,
    pub(crate) compression: Compression,
    /// Of the file itself.
    pub(crate) size: u64,
    /// `buffer[start..end]` is yet to be consumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    offset: u64,
    is_drained: bool,
    /// Why the source gave no more, unless it simply ended. The bytes before that are still good.
    failure: Option<io::Error>,
}

impl Stream {
    /// Opens a file at an offset among its decompressed bytes. Without a `compression`, it is a file of records,
    /// and its content decides.
    pub(crate) fn open(path: &Path, compression: Option<Compression>, offset: u64) -> Result<Stream> {
        let open = || {
            let mut file = File::open(path)?;
            let (size, mut sample) = (file.metadata()?.len(), Vec::new());
            (&mut file).take(super::HEADER as u64).read_to_end(&mut sample)?;
            if compression.is_none()
                && detect(&sample) == Compression::None
                && super::stated_length(&sample).is_none()
            {
                (&mut file).take(SAMPLE).read_to_end(&mut sample)?;
            }
            let compression = compression.unwrap_or_else(|| detect(&sample));
            let seeks = compression == Compression::None && offset > 0;
            if seeks {
                file.seek(SeekFrom::Start(offset))?;
                sample.clear();
            }
            let raw = io::Cursor::new(sample).chain(file);
            let mut source: Box<dyn Read + Send> = match compression {
                Compression::Gzip if size > 0 => Box::new(MultiGzDecoder::new(raw)),
                Compression::Zlib if size > 0 => Box::new(ZlibDecoder::new(raw)),
                Compression::Snappy => Box::new(snappy::Decoder::new(raw)),
                _ => Box::new(raw),
            };
            if !seeks {
                io::copy(&mut source.by_ref().take(offset), &mut io::sink())?;
            }
            let (path, buffer) = (path.to_owned(), Vec::new());
            Ok(Stream {
                path,
                source,
                compression,
                size,
                buffer,
                start: 0,
                end: 0,
                offset,
                is_drained: false,
                failure: None,
            })
        };
        open().map_err(|error| cannot_read(path, &error))
    }

    /// How many decompressed bytes have been consumed.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// The next bytes: at least `count`, unless there are no more. Memory is taken only as they arrive.
    pub(crate) fn peek(&mut self, count: usize) -> &[u8] {
        while self.end - self.start < count && !self.is_drained {
            if self.end == self.buffer.len() {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
                let usual = if self.compression == Compression::None {
                    (self.size as usize).clamp(1 << 12, CHUNK)
                } else {
                    CHUNK
                };
                let size = self
                    .buffer
                    .len()
                    .max(usual)
                    .max((self.end * 2).min(MAX_RECORD_BYTES + CHUNK).max(self.end + 1));
                if self.buffer.try_reserve_exact(size - self.buffer.len()).is_err() {
                    (self.is_drained, self.failure) = (true, Some(io::ErrorKind::OutOfMemory.into()));
                    break;
                }
                self.buffer.resize(size, 0);
            }
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.is_drained = true,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.is_drained, self.failure) = (true, Some(error)),
            }
        }
        &self.buffer[self.start..self.end]
    }

    /// A copy of some of the bytes that [`Stream::peek`] has shown, unless there is no memory for it.
    pub(crate) fn copy(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(range.len())
            .map_err(|_| Diagnostic::new(code::CANNOT_READ, TOO_LARGE).in_file(&self.path))?;
        copy.extend_from_slice(&self.buffer[self.start..self.end][range]);
        Ok(copy)
    }

    /// Moves past bytes that [`Stream::peek`] has shown.
    pub(crate) fn consume(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
    }

    /// Judges an end that comes between two records.
    pub(crate) fn finish(&mut self) -> Result<()> {
        match &self.failure {
            None => Ok(()),
            // A writer that was flushed and never closed leaves such a file, and TensorFlow reads it.
            Some(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                tracing::warn!(
                    "{} lacks the end of its compressed stream, so records may be missing",
                    self.path.display()
                );
                Ok(())
            }
            Some(_) => Err(self.damaged("the file cannot be read to its end")),
        }
    }

    /// Whether the source failed before its end.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Takes a failure of the source for its end.
    pub(crate) fn forgive(&mut self) {
        self.failure = None;
    }

    /// An error about the bytes that come next.
    pub(crate) fn damaged(&self, problem: &str) -> Diagnostic {
        let within = if self.compression == Compression::None { "" } else { " of the decompressed bytes" };
        let code = match &self.failure {
            Some(error) if error.raw_os_error().is_some() => code::CANNOT_READ,
            _ => code::DAMAGED,
        };
        let is_full = self.failure.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::OutOfMemory);
        let (code, problem) = if is_full { (code::CANNOT_READ, TOO_LARGE) } else { (code, problem) };
        let error = Diagnostic::new(code, format!("{problem}, at offset {}{within}", self.offset))
            .in_file(&self.path);
        self.failure.iter().fold(error, |error, failure| error.note(failure.to_string()))
    }
}

pub(crate) fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    match error.kind() {
        io::ErrorKind::NotFound => Diagnostic::new(code::CANNOT_READ, "there is no such file")
            .help("if the data has moved, name its folder with `--root`"),
        _ => Diagnostic::new(code::CANNOT_READ, format!("cannot read the file: {error}")),
    }
    .in_file(path)
}
