//! Reads a record's header and checks its lines. `docs/contributing.md` describes the format.

use regraft_ir::{Diagnostic, Result};
use rustc_hash::FxHashSet;

use super::{Header, Signature, parse};

type Text = &'static str;

/// The first word of a record. The format's version follows it.
pub const RECORD_MARK: &str = "regraft-release";
const FORMAT: &str = "1";
pub(super) const SEPARATOR: &str = " | ";

pub(super) fn header(text: Text) -> Result<Header> {
    let format = field(text, RECORD_MARK)?;
    if format != FORMAT {
        let message = format!("this regraft reads captured targets of version {FORMAT} only");
        return Err(pointing(text, format, message).help("a newer regraft may read it"));
    }
    let has_gpu = match field(text, "devices")? {
        "cpu" => false,
        "cpu,gpu" => true,
        other => return Err(damaged(text, other, "expected `cpu` or `cpu,gpu`")),
    };
    Ok(Header {
        version: field(text, "version")?,
        graph_version: number(text, "graph-version")?,
        types: field(text, "types")?.split(',').map(parse::dtype).collect(),
        name_punctuation: field(text, "name-punctuation")?.into(),
        has_gpu,
    })
}

pub(super) fn op_lines(text: Text) -> impl Iterator<Item = Text> {
    text.lines().skip_while(|line| !line.is_empty()).filter(|line| !line.is_empty())
}

/// Every op of a record that stands alone.
pub(super) fn signatures(text: Text, header: &Header) -> Result<Vec<Signature>> {
    let (mut signatures, mut names) = (Vec::new(), FxHashSet::default());
    let width = if header.has_gpu { 7 } else { 6 };
    for line in op_lines(text) {
        let columns: Vec<Text> = line.split(SEPARATOR).collect();
        if columns.len() != width {
            return Err(damaged(text, line, format!("expected {width} columns, not {}", columns.len())));
        }
        if !names.insert(columns[0]) {
            return Err(damaged(text, columns[0], format!("the op `{}` is there twice", columns[0])));
        }
        let unreadable = |part| damaged(text, part, format!("cannot read this part of `{}`", columns[0]));
        signatures.push(parse::signature(&columns).map_err(unreadable)?);
    }
    let stated: usize = number(text, "ops")?;
    if stated != signatures.len() {
        let message = format!("the file has {} ops, and its header says {stated}", signatures.len());
        return Err(damaged(text, field(text, "ops")?, message));
    }
    if !text.ends_with('\n') {
        return Err(damaged(text, &text[text.len()..], "the file ends within a line"));
    }
    Ok(signatures)
}

fn field(text: Text, key: &str) -> Result<Text> {
    let mut lines = text.lines().take_while(|line| !line.is_empty());
    let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
    value.ok_or_else(|| damaged(text, &text[..0], format!("the header has no `{key}`")))
}

fn number<T: std::str::FromStr>(text: Text, key: &str) -> Result<T> {
    let value = field(text, key)?;
    value.parse().map_err(|_| damaged(text, value, "expected a number"))
}

fn damaged(text: Text, part: Text, message: impl Into<String>) -> Diagnostic {
    pointing(text, part, message).help("the file is damaged: make it again with `regraft target capture`")
}

/// An error at `part`, which is a slice of `text`.
fn pointing(text: Text, part: Text, message: impl Into<String>) -> Diagnostic {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    Diagnostic::new(210, message).at_span(text, start..start + part.len(), "")
}
