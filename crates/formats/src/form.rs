//! The forms that a model's file can take, and the way from each to the IR and back.

use std::path::Path;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Module, Result};
use regraft_ops::TensorFlow;
use regraft_proto::wire::Rope;
use regraft_proto::{GraphDef, MetaGraphDef, Name, SavedModel, SyntaxError, json, text};

use crate::file::{self, Staged};
use crate::meta::Selection;
use crate::{ReadOptions, code, graph, meta, saved_model, variables};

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
        if let Some((folder, encoding)) = saved_model_at(path) {
            return saved_model::folder::require_replaceable(folder)
                .map(|()| Form(Kind::SavedModel(encoding)));
        }
        ending(path).map(|(_, kind)| Form(kind)).ok_or_else(|| {
            let message = format!("`.{}` names no form of model", path.extension().unwrap_or_default().display());
            Diagnostic::new(code::UNKNOWN_FORM, message).in_file(path).help(
                "end the name in .pb, .pbtxt or .json for a GraphDef, .meta for a MetaGraph, / for a SavedModel, \
                 or .rg to read it",
            )
        })
    }

    /// Whether it is a SavedModel's folder.
    pub fn is_saved_model(self) -> bool {
        matches!(self.0, Kind::SavedModel(_))
    }

    /// Whether it is a lone GraphDef, which has no place for signatures.
    pub fn is_graph(self) -> bool {
        matches!(self.0, Kind::Graph(_))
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

    pub(crate) fn write(self, module: &Module, path: &Path) -> Result<()> {
        let model = match self.0 {
            Kind::SavedModel(encoding) => {
                let folder = saved_model_at(path).map_or(path, |(folder, _)| folder);
                return saved_model::export::write(module, folder, encoding);
            }
            Kind::Graph(encoding) => encoding
                .stage::<GraphDef>(&graph::export_alone(&*saved_model::export::as_graph(module)?)?, path),
            Kind::MetaGraph(encoding) if variables::added::overlay(module).is_some() => {
                return variables::added::write_meta_graph(module, path, encoding);
            }
            Kind::MetaGraph(encoding) => {
                encoding.stage::<MetaGraphDef>(&saved_model::export::meta_graph(module)?, path)
            }
            Kind::Rg => Staged::new(path, |out| {
                out.write_all(regraft_ir::text::print(module, &TensorFlow).as_bytes())
            }),
        }?;
        let mut files = variables::companions(module, path, self)?;
        files.push(model);
        files.into_iter().try_for_each(Staged::commit)
    }
}

/// The folder that a path asks for: by having no extension, by being one, or by naming the model's file in it.
fn saved_model_at(path: &Path) -> Option<(&Path, Encoding)> {
    let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    match saved_model::FILES.iter().position(|name| *name == file::name(path)) {
        Some(position) => Some((file::folder(path), [Encoding::Binary, Encoding::Text][position])),
        None if ending(path).is_some() && !ends_in_separator => None,
        None => (path.extension().is_none() || ends_in_separator || path.is_dir())
            .then_some((path, Encoding::Binary)),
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

    pub(crate) fn stage<M: Name>(self, message: &Rope, path: &Path) -> Result<Staged> {
        if message.size() > MAX_MESSAGE_BYTES {
            let size = message.size() as f64 / f64::from(1 << 30);
            let message = format!("the model takes {size:.2} GiB, and TensorFlow reads no graph over 2 GiB");
            return Err(Diagnostic::new(code::TOO_LARGE, message).help(
                "keep the weights in their checkpoint: write a SavedModel or a .meta, and do not freeze the variables",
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
    let line_start: usize = text.split_inclusive('\n').take(error.line.saturating_sub(1)).map(str::len).sum();
    let at = line_start + error.column - 1;
    Diagnostic::new(code::SYNTAX, error.message).at_span(&text, at..at + 1, "")
}
