//! The sources that read files: records, lines, separated values and blocks of one size.

use regraft_ir::{Node, Result};
use regraft_tensor::{Bytes, Tensor};

use super::files::{Format, files};
use crate::code::{self, bad_step};
use crate::records::{self, Compression, MAX_RECORD_BYTES, Stream};
use crate::run::cursor::{Context, Event, Next, Opened, Site};
use crate::run::dataset::Dataset;

fn declared_compression(dataset: &Dataset) -> Result<Option<Compression>> {
    let name = dataset.string("compression_type")?;
    let unknown =
        || bad_step(format!("the compression must be empty, GZIP or ZLIB, not `{}`", name.escape_ascii()));
    Compression::named(&name).ok_or_else(unknown).map(Some)
}

fn one(text: impl Into<Bytes>) -> Next {
    Ok(Some(vec![Tensor::string(text)]))
}

fn pass_over(stream: &mut Stream, mut count: usize) {
    while let available @ 1.. = stream.peek(1).len().min(count) {
        stream.consume(available);
        count -= available;
    }
}

/// With the offset at which each file starts, if there are such.
struct Records(Vec<i64>);

pub(super) fn records(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    let offsets = dataset.named("byte_offsets").first().map(Tensor::to_i64s).transpose().map_err(bad_step)?;
    files(dataset.operand("filenames")?, None, Records(offsets.unwrap_or_default()))
}

impl Format for Records {
    fn start(&mut self, stream: &mut Stream, file: usize) -> Result<()> {
        pass_over(stream, self.0.get(file).map_or(0, |&offset| offset.max(0) as usize));
        Ok(())
    }

    fn read(&mut self, stream: &mut Stream, cx: &mut Context) -> Next {
        loop {
            match records::read(stream) {
                Ok(record) => return record.map_or(Ok(None), one),
                Err(error) if error.code() != code::DAMAGED => return Err(error),
                Err(error) if !cx.run.started.skip_damaged => {
                    return Err(
                        error.help("copy the file again, or pass over damaged records with `--skip-damaged`")
                    );
                }
                Err(_) => cx.events.push(Event::Skipped { bytes: records::skip_damage(stream) }),
            }
        }
    }
}

/// The length of the text that comes before the first byte for which `is_end` holds, or before the file's end.
fn measure(stream: &mut Stream, mut is_end: impl FnMut(u8) -> bool) -> Result<Option<usize>> {
    let mut seen = 0;
    loop {
        let bytes = stream.peek(seen + 1);
        match (bytes[seen..].iter().position(|&byte| is_end(byte)), bytes.len()) {
            (Some(at), _) => return Ok(Some(seen + at)),
            (None, 0) => return stream.finish().map(|()| None),
            (None, MAX_RECORD_BYTES..) => return Err(stream.damaged("a line takes over 2 GiB")),
            (None, length) if length > seen => seen = length,
            (None, _) if stream.has_failed() => return Err(stream.damaged("the file ends within a line")),
            (None, length) => return Ok(Some(length)),
        }
    }
}

struct Lines;

pub(super) fn lines(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    files(dataset.operand("filenames")?, declared_compression(dataset)?, Lines)
}

impl Format for Lines {
    fn read(&mut self, stream: &mut Stream, _: &mut Context) -> Next {
        let Some(length) = measure(stream, |byte| byte == b'\n')? else { return Ok(None) };
        let is_ended = stream.peek(length + 1).len() > length;
        let mut line = stream.copy(0..length)?;
        // TensorFlow drops them wherever they are.
        if line.contains(&b'\r') {
            line.retain(|&byte| byte != b'\r');
        }
        stream.consume(length + usize::from(is_ended));
        if line.is_empty() && !is_ended { Ok(None) } else { one(line) }
    }
}

struct Csv {
    /// A `DecodeCSV`, with its operands after the first.
    decoder: Node,
    defaults: Vec<Tensor>,
    has_header: bool,
    has_quotes: bool,
    delimiter: u8,
    /// What an empty line is read as: one field, which is missing.
    missing: Bytes,
}

pub(super) fn csv(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    let columns =
        |name| dataset.named(name).first().map_or(Ok(Vec::new()), Tensor::to_i64s).map_err(bad_step);
    let (defaults, excluded, mut selected) =
        (dataset.named("record_defaults").to_vec(), columns("exclude_cols")?, columns("select_cols")?);
    if !excluded.is_empty() {
        selected = (0..).filter(|column| !excluded.contains(column)).take(defaults.len()).collect();
    }
    let (delimiter, has_quotes, absent) =
        (dataset.string("field_delim")?, dataset.flag("use_quote_delim")?, dataset.string("na_value")?);
    let [byte] = *delimiter else { return Err(bad_step("`field_delim` must be one byte")) };
    let missing = if absent.is_empty() { Bytes::from("NA") } else { absent.clone() };
    let decoder = Node::new("DecodeCSV", [])
        .with_attr("OUT_TYPE", Vec::from_iter(defaults.iter().map(Tensor::dtype)))
        .with_attr("field_delim", delimiter)
        .with_attr("use_quote_delim", has_quotes)
        .with_attr("na_value", absent)
        .with_attr("select_cols", selected);
    let format =
        Csv { decoder, defaults, has_header: dataset.flag("header")?, has_quotes, delimiter: byte, missing };
    files(dataset.operand("filenames")?, declared_compression(dataset)?, format)
}

impl Csv {
    /// A quoted field may hold line breaks.
    fn record(&self, stream: &mut Stream) -> Result<Option<Bytes>> {
        let (mut is_quoted, mut may_open) = (false, true);
        let is_end = |byte| {
            let toggles = self.has_quotes && byte == b'"' && (is_quoted || may_open);
            is_quoted ^= toggles;
            may_open = toggles || byte == self.delimiter;
            !is_quoted && matches!(byte, b'\n' | b'\r')
        };
        let Some(length) = measure(stream, is_end)? else { return Ok(None) };
        let (record, rest) = stream.peek(length + 2).split_at(length);
        let (record, ending) =
            (Bytes::copy_from_slice(record), if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) });
        stream.consume(length + ending);
        Ok(Some(record))
    }
}

impl Format for Csv {
    fn start(&mut self, stream: &mut Stream, _: usize) -> Result<()> {
        match self.has_header && self.record(stream)?.is_none() {
            true => Err(stream.damaged("the file has no header")),
            false => Ok(()),
        }
    }

    fn read(&mut self, stream: &mut Stream, _: &mut Context) -> Next {
        let offset = stream.offset();
        let Some(record) = self.record(stream)? else { return Ok(None) };
        let fields = |decoder: &Node, record| {
            regraft_ops::evaluate(decoder, &[&[Tensor::string(record)], &self.defaults[..]].concat())
        };
        let fields = match record.is_empty() {
            true => fields(
                &self.decoder.clone().with_attr("na_value", self.missing.clone()),
                self.missing.clone(),
            ),
            false => fields(&self.decoder, record),
        };
        fields.map(Some).map_err(|error| {
            bad_step(format!("at offset {offset}, {}", error.message())).in_file(&stream.path)
        })
    }
}

struct FixedLength {
    header: usize,
    record: usize,
    footer: usize,
}

pub(super) fn fixed_length(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    let size = |name, least| dataset.size(name, least).map(|size| size.min(MAX_RECORD_BYTES));
    let format = FixedLength {
        header: dataset.size("header_bytes", 0)?,
        record: size("record_bytes", 1)?,
        footer: size("footer_bytes", 0)?,
    };
    files(dataset.operand("filenames")?, declared_compression(dataset)?, format)
}

impl Format for FixedLength {
    fn start(&mut self, stream: &mut Stream, _: usize) -> Result<()> {
        pass_over(stream, self.header);
        Ok(())
    }

    fn read(&mut self, stream: &mut Stream, _: &mut Context) -> Next {
        match stream.peek(self.record + self.footer) {
            rest if rest.len() == self.footer => stream.finish().map(|()| None),
            rest if rest.len() < self.record + self.footer => {
                Err(stream.damaged("the file ends within a record"))
            }
            rest => {
                let record = Bytes::copy_from_slice(&rest[..self.record]);
                stream.consume(self.record);
                one(record)
            }
        }
    }
}
