//! The saved form of a pipeline. `docs/data.md` has its layout.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use regraft_datasets::{Files, paths};
use regraft_formats::parts;
use regraft_ir::{Diagnostic, Result};

use super::Pipeline;
use super::envelope::Envelope;
use crate::{Structure, code};

const ENVELOPE: Envelope = Envelope { what: "the saved pipeline", mark: b"\x89RGSTEPS", version: 1 };

/// What stands in the graph for the folder that held its absolute paths. No path can have a zero byte.
const ANCHOR: &[u8] = b"\0";

#[derive(Message)]
struct Contents {
    #[prost(bytes = "bytes", tag = "1")]
    graph_def: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    element_spec: Bytes,
    /// From the file's folder, where relative paths start. Without it, they start from the working folder.
    #[prost(string, optional, tag = "3")]
    root: Option<String>,
    /// From the file's folder, what [`ANCHOR`] stands for.
    #[prost(string, optional, tag = "4")]
    anchor: Option<String>,
}

pub(super) fn is_saved(path: &Path) -> bool {
    let mut mark = [0; 8];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut mark)).is_ok()
        && ENVELOPE.marks(&mark)
}

pub(super) fn read(path: &Path) -> Result<Pipeline> {
    let mut pipeline = decode(&parts::map(path)?, &folder_of(path))?;
    std::sync::Arc::make_mut(&mut pipeline.module).source = Some(path.into());
    Ok(pipeline)
}

pub(super) fn decode(bytes: &Bytes, folder: &Path) -> Result<Pipeline> {
    let contents = Contents::decode(bytes.slice(ENVELOPE.open(bytes)?));
    let Contents { graph_def, element_spec, root, anchor } = contents.map_err(|error| {
        Diagnostic::new(code::DAMAGED, format!("the saved pipeline is malformed: {error}"))
    })?;
    let root = root.map(|root| resolved(folder, &root)).unwrap_or_default();
    let pipeline =
        Pipeline::new(parts::import_graph(&graph_def)?, Some(Structure::from_proto(&element_spec)?), root)?;
    match anchor {
        Some(anchor) => pipeline.moved(ANCHOR, resolved(folder, &anchor).as_os_str().as_encoded_bytes()),
        None => Ok(pipeline),
    }
}

/// For a file at `path`, or for none.
pub(super) fn encode(pipeline: &Pipeline, path: Option<&Path>) -> Result<Vec<u8>> {
    let (mut pipeline, mut contents) = (pipeline.clone(), Contents::default());
    if let Some(folder) = path.map(folder_of) {
        let files = Files::of(&pipeline.module);
        if !files.computed.is_empty()
            || files.paths(&pipeline.module).iter().any(|path| !paths::is_absolute(path))
        {
            let root = absolute(&pipeline.root);
            contents.root = Some(relative(&folder, &root).unwrap_or_else(|| root.to_string_lossy().into()));
        }
        let old = pipeline
            .absolute_folder()
            .filter(|old| !paths::is_url(old))
            .and_then(|old| String::from_utf8(old).ok());
        if let Some((anchor, old)) = old.and_then(|old| Some((relative(&folder, Path::new(&old))?, old))) {
            (contents.anchor, pipeline) = (Some(anchor), pipeline.moved(old.as_bytes(), ANCHOR)?);
        }
    } else if pipeline.root != Path::new("") {
        contents.root = Some(absolute(&pipeline.root).to_string_lossy().into());
    }
    contents.graph_def = parts::export_graph(&pipeline.module)?.into();
    contents.element_spec = pipeline.structure.to_proto().into();
    Ok(ENVELOPE.seal(&contents.encode_to_vec()))
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into())
}

fn folder_of(file: &Path) -> PathBuf {
    absolute(file.parent().unwrap_or(Path::new("")))
}

/// The way from one absolute folder to another, with `/`. `None` if they are on different drives or systems.
fn relative(from: &Path, to: &Path) -> Option<String> {
    // Going up from a symbolic link leads to the parent of what it points at.
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let (from, to) = if to.starts_with(from) { (from.into(), to.into()) } else { (real(from), real(to)) };
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Some(".."));
    let parts: Option<Vec<_>> =
        up.chain(to.components().skip(shared).map(|part| part.as_os_str().to_str())).collect();
    parts.filter(|_| shared > 0).map(|parts| parts.join("/"))
}

fn resolved(folder: &Path, way: &str) -> PathBuf {
    let way = PathBuf::from(way.replace('\\', "/"));
    let ups = way.components().take_while(|part| *part == Component::ParentDir).count();
    let start = if ups > 0 { folder.canonicalize().unwrap_or_else(|_| folder.into()) } else { folder.into() };
    let mut path = start.ancestors().take(ups + 1).last().unwrap_or(&start).to_owned();
    path.extend(way.components().skip(ups));
    path
}
