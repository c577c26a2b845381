//! Tells from its content what a file is, and names the files that people mistake for a graph.

use std::borrow::Cow;
use std::path::Path;

use bytes::Bytes;
use regraft_ir::{Diagnostic, Result};
use regraft_proto::wire::{self, Payload};

use crate::form::{self, Encoding, Form, Kind};
use crate::{checkpoint, code, file, saved_model};

/// How much of a file is looked at to tell text from binary.
const SAMPLE_BYTES: usize = 4096;

const CONVERT_IN_PYTHON: &str = "load it with Keras, then `regraft.from_tf(model).save(\"saved_model\")`";
const GIVE_A_MODEL: &str = "give a .pb, .pbtxt, .json, .meta or .rg file, or a SavedModel's folder";
const GIVE_THE_GRAPH: &str = "give the .meta or .pb file as the model, and this with --checkpoint";
const GIVE_THE_ORIGINAL: &str = "give the TensorFlow graph that it was converted from";

/// The offset and bytes that mark a kind of file, what it is, and what to do.
const MAGIC: &[(usize, &[u8], &str, &str)] = &[
    (0, b"\x89HDF", "a Keras HDF5 file", CONVERT_IN_PYTHON),
    (
        0,
        b"PK\x03\x04",
        "a zip archive, as .keras, .npz and PyTorch files are",
        "if it holds a graph, unpack it",
    ),
    (0, b"\x1f\x8b", "a gzip archive", "unpack it first"),
    (257, b"ustar\0", "a tar archive", "unpack it first"),
    (0, b"\x93NUMPY", "a NumPy array", GIVE_A_MODEL),
    (4, b"TFL3", "a TensorFlow Lite model", GIVE_THE_ORIGINAL),
    (0, b"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
    (0, b"BZh", "a bzip2 archive", "unpack it first"),
    (0, b"\xfd7zXZ\0", "an xz archive", "unpack it first"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard archive", "unpack it first"),
    (0, b"7z\xbc\xaf", "a 7z archive", "unpack it first"),
];

pub(crate) fn refuse_folder(path: &Path) -> Result<()> {
    if !path.is_dir() {
        return match file::with_suffix(path, ".index").is_file() && !path.exists() {
            true => Err(not_a_graph("a checkpoint's prefix", GIVE_THE_GRAPH)),
            false => Ok(()),
        };
    }
    let mut models = file::names_in(path);
    if let Some(inner) = models.iter().rfind(|name| saved_model::file_in(&path.join(name)).is_some()) {
        return Err(not_a_graph("a folder", &format!("name a SavedModel in it, such as `{inner}`")));
    }
    models.retain(|name| form::ending(Path::new(name)).is_some());
    Err(match models.first() {
        Some(model) => not_a_graph("a folder", &format!("name a file in it, such as `{model}`")),
        None => not_a_graph("a folder", GIVE_A_MODEL),
    })
}

/// A text file's contents in UTF-8, and any other's as they are.
pub(crate) fn decoded(bytes: Bytes) -> Result<Bytes> {
    let converted = match regraft_ir::text::plain_utf8(&bytes) {
        Ok(Cow::Borrowed(text)) => return Ok(bytes.slice_ref(text)),
        Ok(Cow::Owned(text)) => Some(text).filter(|text| is_text(text)),
        Err(_) => None,
    };
    converted.map(Bytes::from).ok_or_else(|| {
        not_a_graph(
            "UTF-16 that is no text",
            "copy or download it again; PowerShell's `>` spoils a binary file",
        )
    })
}

/// Comments and trailing commas become spaces, so that errors keep their places.
pub(crate) fn without_json_comments(bytes: Bytes) -> Bytes {
    let stripped = |text: &[u8]| {
        let mut text = text.to_vec();
        // What it stops at is for the parser to report.
        _ = json_strip_comments::strip_slice(&mut text);
        text
    };
    match is_text(&bytes)
        && stripped(&bytes[..bytes.len().min(SAMPLE_BYTES)]).trim_ascii_start().starts_with(b"{")
    {
        true => stripped(&bytes).into(),
        false => bytes,
    }
}

/// A binary graph starts with a newline too, but the tag of its first op is a control character.
fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().take(SAMPLE_BYTES).all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

pub(crate) fn form(path: &Path, bytes: &[u8]) -> Result<Form> {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let marked = |at: usize, magic| sample.get(at..).is_some_and(|rest| rest.starts_with(magic));
    // The name of an archive's first file.
    if marked(0, b"PK\x03\x04") && marked(30, b"metadata.json") {
        return Err(not_a_graph("a .keras file", CONVERT_IN_PYTHON));
    }
    if let Some((_, _, what, help)) = MAGIC.iter().find(|(at, magic, ..)| marked(*at, magic)) {
        return Err(not_a_graph(what, help));
    }
    if checkpoint::is_part(path, bytes) {
        return Err(not_a_graph("part of a checkpoint", GIVE_THE_GRAPH));
    }
    Ok(Form(match is_text(sample) {
        true if regraft_ir::text::is_text_form(sample) => Kind::Rg,
        true => text_kind(path, bytes)?,
        false => binary_kind(bytes)?,
    }))
}

fn text_kind(path: &Path, bytes: &[u8]) -> Result<Kind> {
    let bytes = bytes.trim_ascii();
    let mut lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first_line = lines.find(|line| !line.is_empty() && !line.starts_with(b"#"));
    let (encoding, start) = match first_line {
        None => return Err(not_a_graph("an empty file", "see that it was written or downloaded in full")),
        Some([b'<', ..]) => return Err(not_a_graph("an HTML or XML page", "download the model again")),
        Some([b'{', ..]) => {
            (Encoding::Json, bytes[1..].trim_ascii_start().strip_prefix(b"\"").unwrap_or(b""))
        }
        Some(line) => (Encoding::Text, line),
    };
    // The first field's name, in a spelling that `meta_info_def` and `metaInfoDef` share.
    let word = start.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_');
    let word: Vec<u8> = word.filter(|byte| **byte != b'_').map(u8::to_ascii_lowercase).collect();
    match &word[..] {
        b"node" | b"library" | b"version" | b"versions" | b"debuginfo" => Ok(Kind::Graph(encoding)),
        b"metainfodef" | b"graphdef" | b"saverdef" | b"collectiondef" | b"signaturedef" | b"assetfiledef" => {
            Ok(Kind::MetaGraph(encoding))
        }
        b"savedmodelschemaversion" | b"metagraphs" => Ok(Kind::SavedModel(encoding)),
        b"modelcheckpointpath" => Err(not_a_graph("the list of a folder's checkpoints", GIVE_THE_GRAPH)),
        b"format" | b"modeltopology" if encoding == Encoding::Json => {
            Err(not_a_graph("a TensorFlow.js model", GIVE_THE_ORIGINAL))
        }
        b"classname" | b"module" if encoding == Encoding::Json => {
            Err(not_a_graph("the layer list of a Keras model", CONVERT_IN_PYTHON))
        }
        _ if encoding == Encoding::Json => Ok(Kind::Graph(encoding)),
        // The first word is wrong. The name only decides which parser says so.
        _ => match form::ending(path) {
            Some((_, kind @ (Kind::Rg | Kind::Graph(Encoding::Text) | Kind::MetaGraph(Encoding::Text)))) => {
                Ok(kind)
            }
            _ => Err(not_a_graph("some other text", GIVE_A_MODEL)),
        },
    }
}

/// Both a GraphDef and a MetaGraphDef start with a message in field 1 or 2. A node has an op's name in its
/// field 2, which neither a MetaGraph's meta info nor a function has.
fn binary_kind(bytes: &[u8]) -> Result<Kind> {
    let is_node = |message| field(message, 2).and_then(<[u8]>::first).is_some_and(u8::is_ascii_graphic);
    let mut fields = wire::fields(bytes).map(Result::ok);
    let is_meta = match (fields.next().flatten(), fields.next().flatten()) {
        (Some((1, Payload::Number(1))), Some((2, _))) => return Ok(Kind::SavedModel(Encoding::Binary)),
        (Some((1, Payload::Number(_))), _) if field(bytes, 7).is_some() => {
            return Err(not_a_graph("an ONNX model", GIVE_THE_ORIGINAL));
        }
        (Some((1, _)), Some((1, _))) => false,
        (Some((1, Payload::Delimited(first))), _) => !is_node(first),
        (Some((2, Payload::Delimited(first))), _) => field(first, 1).is_some_and(is_node),
        _ => false,
    };
    Ok(if is_meta { Kind::MetaGraph(Encoding::Binary) } else { Kind::Graph(Encoding::Binary) })
}

/// The first delimited field of this number.
fn field(message: &[u8], number: u32) -> Option<&[u8]> {
    wire::fields(message).find_map(|field| match field {
        Ok((found, Payload::Delimited(value))) if found == number => Some(value),
        _ => None,
    })
}

fn not_a_graph(what: &str, help: &str) -> Diagnostic {
    Diagnostic::new(code::WRONG_KIND, format!("expected a TensorFlow graph, found {what}")).help(help)
}
