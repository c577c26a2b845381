//! A release's record, of which only the ops that are asked for get parsed.

use std::sync::OnceLock;

use regraft_tensor::DType;
use rustc_hash::FxHashMap;

use super::{Signature, parse};

/// The ops and CPU kernels of one TensorFlow release, as `cargo xtask record-release` wrote them.
///
/// Records are part of the program, and a test parses each one whole: a malformed one panics.
#[derive(Debug)]
pub struct Release {
    text: &'static str,
    index: OnceLock<Index>,
}

#[derive(Debug)]
struct Index {
    types: Vec<DType>,
    name_punctuation: &'static str,
    ops: FxHashMap<&'static str, Entry>,
}

#[derive(Debug)]
struct Entry {
    line: &'static str,
    parsed: OnceLock<Box<Signature>>,
}

impl Release {
    /// Wraps a record without reading it.
    pub const fn new(text: &'static str) -> Release {
        Release { text, index: OnceLock::new() }
    }

    /// TensorFlow's version, such as `1.3.0`.
    pub fn version(&self) -> &'static str {
        self.header("version")
    }

    /// The GraphDef version that the release writes.
    pub fn graph_version(&self) -> i32 {
        self.header("graph-version").parse().expect("a record's graph version is a number")
    }

    /// Whether the release knows an element type.
    pub fn has_type(&self, dtype: DType) -> bool {
        self.index().types.contains(&dtype)
    }

    /// Whether its importer takes a character inside a node's name.
    pub fn allows_in_names(&self, character: char) -> bool {
        character.is_ascii_alphanumeric() || self.index().name_punctuation.contains(character)
    }

    /// The names of its ops, sorted.
    pub fn ops(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.lines().map(op_name)
    }

    /// The signature that the release has for an op.
    pub fn signature(&self, op: &str) -> Option<&Signature> {
        let Entry { line, parsed } = self.index().ops.get(op)?;
        let parse = || parse::signature(line).unwrap_or_else(|| panic!("malformed record: {line}"));
        Some(parsed.get_or_init(|| Box::new(parse())))
    }

    fn header(&self, key: &str) -> &'static str {
        let mut fields = self.text.lines().take_while(|line| !line.is_empty());
        let value = fields.find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("a record's header has `{key}`"))
    }

    fn lines(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.text.lines().skip_while(|line| !line.is_empty()).skip(1)
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            assert_eq!(self.header("regraft-release"), "1", "the record is in another format");
            let entry = |line| (op_name(line), Entry { line, parsed: OnceLock::new() });
            Index {
                types: self.header("types").split(',').map(parse::dtype).collect(),
                name_punctuation: self.header("name-punctuation"),
                ops: self.lines().map(entry).collect(),
            }
        })
    }
}

fn op_name(line: &str) -> &str {
    &line[..line.bytes().position(|byte| byte == b' ').unwrap_or(line.len())]
}
