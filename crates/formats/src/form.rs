//! The forms that a model's file can take, and the way from each to the IR and back.

use std::path::Path;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::TensorFlow;
use regraft_proto::wire::Rope;
use regraft_proto::{GraphDef, MetaGraphDef, Name, SavedModel, SyntaxError, json, text};

use crate::file::{self, Staged};
use crate::meta::Selection;
use crate::{ReadOptions, code, graph, meta, saved_model};

/// The form of a model's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form(pub(crate) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Graph(Encoding),
    MetaGraph(Encoding),
    SavedModel(Encoding),
    /// Our own text form.
    Rg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Binary,
    Text,
    Json,
}

/// An ending comes before those that it ends in.
const ENDINGS: &[(&str, Kind)] = &[
    (".meta", Kind::MetaGraph(Encoding::Binary)),
    (".meta.pbtxt", Kind::MetaGraph(Encoding::Text)),
    (".meta.json", Kind::MetaGraph(Encoding::Json)),
    (".pb", Kind::Graph(Encoding::Binary)),
    (".pbtxt", Kind::Graph(Encoding::Text)),
    (".json", Kind::Graph(Encoding::Json)),
    (".rg", Kind::Rg),
];

/// The most that a protobuf parser takes.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

impl Form {
    /// The form that [`write`](crate::write()) would give this path. Ask before long work, to refuse early.
    pub fn for_output(path: impl AsRef<Path>) -> Result<Form> {
        let path = path.as_ref();
        ending(path).map(|(_, kind)| Form(kind)).ok_or_else(|| {
            let message = match path.extension() {
                Some(extension) => format!("`.{}` names no form of model", extension.display()),
                None => "a name without an extension asks for a SavedModel, which regraft cannot write".into(),
            };
            Diagnostic::new(code::UNKNOWN_FORM, message).in_file(path).help(
                "end the name in .pb, .pbtxt or .json for a GraphDef, .meta for a MetaGraph, or .rg to read it",
            )
        })
    }

    pub(crate) fn decode(self, file: &Bytes, path: &Path, options: &ReadOptions) -> Result<Module> {
        if !options.tags.is_empty() && !matches!(self.0, Kind::SavedModel(_)) {
            let error =
                Diagnostic::new(code::NO_META_GRAPH, "only a SavedModel has MetaGraphs to choose from");
            return Err(error.help("leave out --tags"));
        }
        if let (Some(key), Kind::Graph(_) | Kind::Rg) = (&options.signature, self.0) {
            return Err(meta::signatures::no_signature(&MetaGraphDef::default(), key));
        }
        match self.0 {
            Kind::SavedModel(encoding) => {
                saved_model::import(&encoding.to_binary::<SavedModel>(file)?, path, options)
            }
            Kind::Graph(encoding) => graph::import(&encoding.to_binary::<GraphDef>(file)?),
            Kind::MetaGraph(encoding) => {
                meta::import(&encoding.to_binary::<MetaGraphDef>(file)?, options, Selection::default())
            }
            Kind::Rg => {
                let text = str::from_utf8(file).map_err(|error| {
                    let valid = String::from_utf8_lossy(&file[..error.valid_up_to()]);
                    let end = valid.len();
                    Diagnostic::new(code::SYNTAX, "the text is not UTF-8").at_span(&valid, end..end, "")
                })?;
                regraft_ir::text::parse(text, &TensorFlow)
            }
        }
    }

    pub(crate) fn encode(self, module: &Module, path: &Path) -> Result<Staged> {
        match self.0 {
            Kind::Graph(encoding) => encoding.stage::<GraphDef>(&graph::export_alone(module)?, path),
            Kind::MetaGraph(encoding) | Kind::SavedModel(encoding) => {
                encoding.stage::<MetaGraphDef>(&meta::export(module)?, path)
            }
            Kind::Rg => Staged::new(path, |out| {
                out.write_all(regraft_ir::text::print(module, &TensorFlow).as_bytes())
            }),
        }
    }
}

/// The ending of a path's name that stands for a form, with that form.
pub(crate) fn ending(path: &Path) -> Option<(&'static str, Kind)> {
    let name = file::name(path).to_ascii_lowercase();
    ENDINGS.iter().copied().find(|(ending, _)| name.ends_with(ending))
}

impl Encoding {
    fn to_binary<M: Name>(self, file: &Bytes) -> Result<Bytes> {
        let binary = match self {
            Encoding::Binary => return Ok(file.clone()),
            Encoding::Text => text::to_binary::<M>(file),
            Encoding::Json => json::to_binary::<M>(file),
        };
        binary.map(Bytes::from).map_err(|error| located(file, error))
    }

    fn stage<M: Name>(self, message: &Rope, path: &Path) -> Result<Staged> {
        if message.size() > MAX_MESSAGE_BYTES {
            let size = message.size() as f64 / f64::from(1 << 30);
            let message = format!("the model takes {size:.2} GiB, and TensorFlow reads no graph over 2 GiB");
            return Err(Diagnostic::new(code::TOO_LARGE, message).help(
                "keep the weights in their checkpoint: write a .meta, and do not freeze the variables",
            ));
        }
        Staged::new(path, |out| match self {
            Encoding::Binary => message.write_to(out),
            Encoding::Text => text::from_binary::<M>(&message.to_vec(), out),
            Encoding::Json => json::from_binary::<M>(&message.to_vec(), out),
        })
    }
}

fn located(file: &[u8], error: SyntaxError) -> Diagnostic {
    let text = String::from_utf8_lossy(file);
    let text = text.trim_start_matches('\u{feff}');
    let line_start: usize = text.split_inclusive('\n').take(error.line.saturating_sub(1)).map(str::len).sum();
    let at = line_start + error.column - 1;
    Diagnostic::new(code::SYNTAX, error.message).at_span(text, at..at + 1, "")
}
