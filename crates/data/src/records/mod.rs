//! TFRecord files: each record is its length, that length's checksum, its bytes and their checksum.

mod snappy;
mod stream;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use flate2::write::GzEncoder;
use regraft_formats::parts::masked;
use regraft_ir::{Diagnostic, Result};

pub use self::stream::Compression;
pub(crate) use self::stream::{MAX_RECORD_BYTES, Stream, cannot_read};
use crate::code;

const HEADER: usize = 12;
const FOOTER: usize = 4;

fn checksum(bytes: &[u8]) -> [u8; 4] {
    masked(crc32c::crc32c(bytes)).to_le_bytes()
}

/// The length that a sound header at the start of `bytes` states.
fn stated_length(bytes: &[u8]) -> Option<u64> {
    let (length, rest) = bytes.split_first_chunk()?;
    (*rest.first_chunk()? == checksum(length) || cfg!(fuzzing)).then(|| u64::from_le_bytes(*length))
}

/// How a file of records that starts with these bytes is compressed. A plain one can start like any other kind.
fn detect(start: &[u8]) -> Compression {
    match *start {
        _ if stated_length(start).is_some() => Compression::None,
        [0x1f, 0x8b, ..] => Compression::Gzip,
        [method, flags, ..]
            if method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31) =>
        {
            Compression::Zlib
        }
        _ if snappy::starts(start) => Compression::Snappy,
        _ => Compression::None,
    }
}

/// The next record. After an error the stream is where that record starts.
pub(crate) fn read(stream: &mut Stream) -> Result<Option<Bytes>> {
    let length = match stream.peek(HEADER) {
        [] => return stream.finish().map(|()| None),
        header if header.len() < HEADER => return Err(stream.damaged("the file ends within a record")),
        header => stated_length(header).filter(|&length| length <= MAX_RECORD_BYTES as u64),
    };
    let Some(length) = length.map(|length| length as usize) else {
        let error = stream.damaged("a record's length is damaged");
        return Err(if stream.offset() == 0 {
            error.note("it may be no TFRecord file at all")
        } else {
            error
        });
    };
    let record = match stream.peek(HEADER + length + FOOTER).get(HEADER..HEADER + length + FOOTER) {
        None => return Err(stream.damaged("the file ends within a record")),
        Some(rest) if rest[length..] != checksum(&rest[..length]) && !cfg!(fuzzing) => {
            return Err(stream.damaged("a record does not match its checksum"));
        }
        Some(_) => stream.copy(HEADER..HEADER + length)?.into(),
    };
    stream.consume(HEADER + length + FOOTER);
    Ok(Some(record))
}

/// Moves from a damaged record to the next sound header or to the end, and says by how many bytes.
pub(crate) fn skip_damage(stream: &mut Stream) -> u64 {
    let start = stream.offset();
    // A sound length is trusted only if it leads to another header, since bytes may be missing.
    let length = stated_length(stream.peek(HEADER)).filter(|&length| length <= MAX_RECORD_BYTES as u64);
    if let Some(whole) = length.map(|length| HEADER + length as usize + FOOTER)
        && stream.peek(whole + HEADER).get(whole..).and_then(stated_length).is_some()
    {
        stream.consume(whole);
        return whole as u64;
    }
    while !stream.peek(1).is_empty() {
        stream.consume(1);
        if stated_length(stream.peek(HEADER)).is_some() {
            return stream.offset() - start;
        }
    }
    stream.forgive();
    stream.offset() - start
}

/// Writes one file of records.
pub(crate) struct Writer {
    sink: Sink,
    /// What errors call the file, which is written under another name.
    shown: PathBuf,
}

enum Sink {
    Plain(BufWriter<File>),
    Gzip(Box<BufWriter<GzEncoder<File>>>),
}

impl Writer {
    pub(crate) fn create(path: &Path, shown: PathBuf, compresses: bool) -> Result<Writer> {
        const BUFFER: usize = 1 << 18;
        let file = File::create(path).map_err(|error| cannot_write(&shown, &error))?;
        let sink = match compresses {
            true => Sink::Gzip(
                BufWriter::with_capacity(BUFFER, GzEncoder::new(file, flate2::Compression::default())).into(),
            ),
            false => Sink::Plain(BufWriter::with_capacity(BUFFER, file)),
        };
        Ok(Writer { sink, shown })
    }

    pub(crate) fn write(&mut self, record: &[u8]) -> Result<()> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(cannot_write(&self.shown, &io::Error::other("an element takes over 2 GiB"))
                .help("save smaller elements"));
        }
        let out: &mut dyn Write = match &mut self.sink {
            Sink::Plain(out) => out,
            Sink::Gzip(out) => out,
        };
        let length = (record.len() as u64).to_le_bytes();
        let parts = [&length[..], &checksum(&length), record, &checksum(record)];
        parts
            .iter()
            .try_for_each(|part| out.write_all(part))
            .map_err(|error| cannot_write(&self.shown, &error))
    }

    /// Returns once the records are on the disk, so that a folder which has its name has its contents too.
    pub(crate) fn finish(self) -> Result<()> {
        let file = match self.sink {
            Sink::Plain(out) => out.into_inner().map_err(io::Error::from),
            Sink::Gzip(out) => out.into_inner().map_err(io::Error::from).and_then(GzEncoder::finish),
        };
        file.and_then(|file| file.sync_data()).map_err(|error| cannot_write(&self.shown, &error))
    }
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(code::CANNOT_WRITE, format!("cannot write the file: {error}")).in_file(path)
}
