//! A release's record, of which only the ops that are asked for get parsed.

use std::sync::{Arc, OnceLock};

use regraft_ir::Result;
use regraft_tensor::DType;
use rustc_hash::FxHashMap;

use super::{Signature, parse, record};

/// The ops and kernels of one TensorFlow, as `regraft target capture` writes them, or derived from such.
#[derive(Debug)]
pub struct Release {
    text: &'static str,
    base: Option<&'static Release>,
    header: OnceLock<Header>,
    ops: OnceLock<FxHashMap<&'static str, Arc<Entry>>>,
}

/// What holds for all of a release's ops.
#[derive(Clone, Debug)]
pub struct Header {
    /// TensorFlow's version, such as `1.3.0`.
    pub version: &'static str,
    /// The GraphDef version that the release writes.
    pub graph_version: i32,
    /// The element types that it knows.
    pub types: Vec<DType>,
    /// What its importer takes inside a node's name, besides letters and digits.
    pub name_punctuation: String,
    /// Whether its GPU kernels are known.
    pub has_gpu: bool,
}

/// One op. Releases in which it is the same share the entry.
#[derive(Debug, Default)]
struct Entry {
    line: &'static str,
    /// Where the columns that are `=` come from.
    base: Option<Arc<Entry>>,
    parsed: OnceLock<Box<Signature>>,
}

impl Entry {
    fn columns(&self) -> Vec<&'static str> {
        let inherited = self.base.as_ref().map(|base| base.columns()).unwrap_or_default();
        let own = self.line.split(record::SEPARATOR).enumerate();
        own.map(|(at, column)| if column == "=" { inherited[at] } else { column }).collect()
    }

    fn signature(&self) -> &Signature {
        let malformed = |part| panic!("malformed record: `{part}` in {}", self.line);
        self.parsed.get_or_init(|| Box::new(parse::signature(&self.columns()).unwrap_or_else(malformed)))
    }
}

impl Release {
    /// Wraps a record that is part of the program, without reading it. A malformed one panics when it is used.
    pub const fn new(text: &'static str) -> Release {
        Release { text, base: None, header: OnceLock::new(), ops: OnceLock::new() }
    }

    /// Like [`Release::new`], for a record that has only what differs from `base`.
    pub const fn changes(base: &'static Release, text: &'static str) -> Release {
        Release { text, base: Some(base), header: OnceLock::new(), ops: OnceLock::new() }
    }

    /// Reads a record from anywhere, whole. An error points at its line.
    pub fn parse(text: &'static str) -> Result<Release> {
        let header = record::header(text)?;
        let signatures = record::signatures(text, &header)?;
        Ok(Release::from_parts(header, signatures))
    }

    /// A release that has just these ops.
    pub fn from_parts(header: Header, signatures: impl IntoIterator<Item = Signature>) -> Release {
        let entry = |signature: Signature| {
            (signature.name, Arc::new(Entry { parsed: Box::new(signature).into(), ..Entry::default() }))
        };
        let ops: FxHashMap<_, _> = signatures.into_iter().map(entry).collect();
        Release { text: "", base: None, header: header.into(), ops: ops.into() }
    }

    /// What holds for all of its ops.
    pub fn header(&self) -> &Header {
        self.header.get_or_init(|| record::header(self.text).expect("a built-in record is well formed"))
    }

    /// TensorFlow's version, such as `1.3.0`.
    pub fn version(&self) -> &'static str {
        self.header().version
    }

    /// The GraphDef version that the release writes.
    pub fn graph_version(&self) -> i32 {
        self.header().graph_version
    }

    /// Whether the release knows an element type.
    pub fn has_type(&self, dtype: DType) -> bool {
        self.header().types.contains(&dtype)
    }

    /// Whether its importer takes a character inside a node's name.
    pub fn allows_in_names(&self, character: char) -> bool {
        character.is_ascii_alphanumeric() || self.header().name_punctuation.contains(character)
    }

    /// The names of its ops, sorted.
    pub fn ops(&self) -> impl Iterator<Item = &'static str> + use<> {
        let mut names: Vec<_> = self.index().keys().copied().collect();
        names.sort_unstable();
        names.into_iter()
    }

    /// The signatures of all its ops, sorted by name.
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.ops().filter_map(|op| self.signature(op))
    }

    /// The signature that the release has for an op.
    pub fn signature(&self, op: &str) -> Option<&Signature> {
        self.index().get(op).map(|entry| entry.signature())
    }

    fn index(&self) -> &FxHashMap<&'static str, Arc<Entry>> {
        self.ops.get_or_init(|| {
            let mut ops = self.base.map(|base| base.index().clone()).unwrap_or_default();
            for line in record::op_lines(self.text) {
                let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
                let base = ops.remove(name);
                if rest != "| removed" {
                    ops.insert(name, Arc::new(Entry { line, base, parsed: OnceLock::new() }));
                }
            }
            ops
        })
    }
}
