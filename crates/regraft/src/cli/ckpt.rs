use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use regraft_formats::{Checkpoint, CheckpointWriter, KeyEdits, OBJECT_GRAPH, SavedTensor, write_atomically};
use regraft_ir::{Diagnostic, Result};
use regraft_tensor::{DType, Shape, npz};
use serde_json::json;

use super::model::Model;
use super::show;
use crate::{Backend, LoadOptions, Options, code};

/// List, convert, edit and make checkpoints.
///
/// A checkpoint to read, V1 or V2, is given by its prefix, one of its files, or its folder. One that is written
/// is V2, and may replace the one that is read.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft ckpt list model.ckpt
  regraft ckpt export model.ckpt -o weights.npz
  regraft ckpt import weights.npz -o new.ckpt
  regraft ckpt copy model.ckpt -o new.ckpt --rename dense=head --drop '*/Adam*'
  regraft ckpt capture model.meta --tensor w=temp -o out.ckpt")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each key, with its type and shape.
    List {
        #[arg(value_name = "PREFIX")]
        checkpoint: PathBuf,
        /// Also compare every value's checksum.
        #[arg(long)]
        check: bool,
        /// Print JSON.
        #[arg(long)]
        json: bool,
    },
    /// Save the tensors as NumPy arrays, under their keys.
    Export {
        #[arg(value_name = "PREFIX")]
        checkpoint: PathBuf,
        /// Where the arrays go.
        #[arg(short, long, value_name = "OUT.npz")]
        output: PathBuf,
    },
    /// Make a checkpoint of NumPy arrays, under their names.
    Import {
        #[arg(value_name = "IN.npz")]
        arrays: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Copy a checkpoint, renaming and dropping keys.
    ///
    /// A name stands for that key and all below it: `dense` takes in `dense/kernel`, but not `dense_1`. In a
    /// checkpoint of objects, the objects move and go with their keys.
    Copy {
        #[arg(value_name = "PREFIX")]
        checkpoint: PathBuf,
        #[command(flatten)]
        output: Output,
        /// Give keys another name. All renames apply at once, and the longest match wins. It may be repeated.
        #[arg(long, value_name = "OLD=NEW", value_parser = rename)]
        rename: Vec<(String, String)>,
        /// Leave keys out; `*` stands for any text. It may be repeated.
        #[arg(long, value_name = "NAME")]
        drop: Vec<String>,
    },
    Capture(Capture),
}

/// Compute tensors of a model, and save them as variables.
///
/// Both `tf.train.Saver({'KEY': v})` and `tf.train.Checkpoint(KEY=v)` restore from the result.
#[derive(clap::Args)]
struct Capture {
    #[command(flatten)]
    model: Model,
    /// A key, and the tensor to save under it.
    #[arg(long, value_name = "KEY=TENSOR", value_parser = pair, num_args = 1.., required = true)]
    #[arg(conflicts_with = "outputs")]
    tensor: Vec<(String, String)>,
    /// The values of any inputs that the tensors need.
    #[arg(long, value_name = "IN.npz")]
    feed: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
struct Output {
    /// What the names of the new checkpoint's files start with.
    #[arg(short, long, value_name = "PREFIX")]
    output: PathBuf,
}

impl Output {
    /// The index's name stands for the prefix here too.
    fn prefix(&self) -> PathBuf {
        let is_index = self.output.extension().is_some_and(|extension| extension == "index");
        if is_index { self.output.with_extension("") } else { self.output.clone() }
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(left, right)| !left.is_empty() && !right.is_empty());
    pair.map(|(left, right)| (left.into(), right.into())).ok_or("expected two names with `=` between them")
}

fn rename(text: &str) -> Result<(String, String), &'static str> {
    pair(text).map(|(old, new)| (old.trim_end_matches('/').into(), new.trim_end_matches('/').into()))
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        match self.command {
            Command::List { checkpoint, check, json } => list(&open(&checkpoint)?, check, json),
            Command::Export { checkpoint, output } => export(&open(&checkpoint)?, &output),
            Command::Import { arrays, output } => import(&arrays, &output.prefix()),
            Command::Copy { checkpoint, output, rename, drop } => {
                let drops = drop.iter().map(|name| name.trim_end_matches('/').into()).collect();
                copy(&open(&checkpoint)?, &output.prefix(), &KeyEdits { renames: rename, drops })
            }
            Command::Capture(capture) => capture.run(),
        }
    }
}

fn open(path: &Path) -> Result<Checkpoint> {
    let checkpoint = Checkpoint::open(path)?;
    checkpoint.require_text_keys().map(|()| checkpoint)
}

fn list(checkpoint: &Checkpoint, check: bool, as_json: bool) -> Result<String> {
    if check {
        checkpoint.keys().try_for_each(|key| checkpoint.check(key))?;
    }
    let tensors = checkpoint.keys().map(|key| Ok((key, checkpoint.describe(key)?)));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let (prefix, version) = (checkpoint.prefix().display().to_string(), checkpoint.version());
    if as_json {
        let tensors = tensors.iter().map(|(key, SavedTensor { dtype, dims, slices })| {
            json!({"key": key, "dtype": dtype.python_name(), "shape": dims, "slices": slices})
        });
        let tensors: Vec<_> = tensors.collect();
        return Ok(show::json(&json!({"prefix": prefix, "version": version, "tensors": tensors})));
    }
    let bytes = |SavedTensor { dtype, dims, .. }: &SavedTensor| {
        Some(dims.iter().fold(dtype.byte_size()? as u64, |bytes, &size| bytes.saturating_mul(size as u64)))
    };
    let rows = tensors.iter().map(|(key, tensor)| {
        let slices = if tensor.slices > 1 { format!("in {} slices", tensor.slices) } else { String::new() };
        let ty = format!("{}{}", tensor.dtype, Shape::known(&tensor.dims));
        [key.to_string(), ty, bytes(tensor).map(show::bytes).unwrap_or_default(), slices]
    });
    let total =
        show::bytes(tensors.iter().filter_map(|(_, tensor)| bytes(tensor)).fold(0, u64::saturating_add));
    let (keys, checked) = (keys(tensors.len()), if check { ", every checksum right" } else { "" });
    Ok(format!("{prefix}: V{version}, {keys}, {total} of numbers{checked}\n{}", show::table(rows)))
}

fn export(checkpoint: &Checkpoint, output: &Path) -> Result<String> {
    let mut exported = Vec::new();
    for key in checkpoint.keys() {
        match checkpoint.describe(key)?.dtype {
            DType::Variant => tracing::warn!("`{key}` is left out: an npz file cannot hold a variant"),
            _ => exported.push(key),
        }
    }
    // A failure to read has to stop the file from appearing, and is the error to show.
    let mut unreadable = None;
    let written = write_atomically(output, |file| {
        let read = |&key| checkpoint.read(key).map(|tensor| (key, tensor));
        let tensors =
            exported.iter().map(read).map_while(|read| read.map_err(|error| unreadable = Some(error)).ok());
        npz::write_each(file, tensors).map_err(|error| error.to_string())?;
        unreadable.as_ref().map_or(Ok(()), |error| Err(error.to_string()))
    });
    unreadable.map_or(written, Err)?;
    Ok(format!("wrote {}: {}\n", output.display(), keys(exported.len())))
}

fn import(path: &Path, prefix: &Path) -> Result<String> {
    let unreadable = |error: npz::Error| {
        Diagnostic::new(code::UNREADABLE_FEED, format!("cannot read the arrays: {error}")).in_file(path)
    };
    let arrays =
        File::open(path).map_err(npz::Error::from).and_then(|file| npz::read_each(BufReader::new(file)));
    let (arrays, mut writer) = (arrays.map_err(unreadable)?, CheckpointWriter::create(prefix)?);
    let (mut count, mut objects) = (0, None);
    for array in arrays {
        match array.map_err(unreadable)? {
            (key, tensor) if key == OBJECT_GRAPH => objects = Some(tensor),
            (key, tensor) => writer.add(&key, &tensor)?,
        }
        count += 1;
    }
    writer.add_object_graph(objects.as_ref()).map_err(|error| error.in_file(path))?;
    writer.finish()?;
    Ok(format!("wrote {}: {}\n", prefix.display(), keys(count)))
}

fn copy(checkpoint: &Checkpoint, prefix: &Path, edits: &KeyEdits) -> Result<String> {
    checkpoint.copy_to(prefix, edits)?;
    let changes = checkpoint.keys().filter_map(|key| match edits.apply(key) {
        Some(new) => (new != key).then(|| [key.to_owned(), format!("is now {new}")]),
        None => Some([key.to_owned(), "is dropped".into()]),
    });
    let kept = checkpoint.keys().filter_map(|key| edits.apply(key)).count();
    Ok(format!("wrote {}: {}\n{}", prefix.display(), keys(kept), show::table(changes)))
}

impl Capture {
    fn run(self) -> Result<String> {
        let names: Vec<_> =
            BTreeSet::from_iter(self.tensor.iter().map(|(_, name)| name.clone())).into_iter().collect();
        let model = self.model.or(LoadOptions { outputs: names, ..LoadOptions::default() });
        let module = model.load()?;
        let feeds = self.feed.map(|path| model.read_feed(&path, &module)).transpose()?;
        // For one call, building kernels would take longer than it saves.
        let options = Options::new(Backend::Interp);
        let results = crate::run(module, feeds.unwrap_or_default(), options)?;
        let variables = self.tensor.iter().map(|(key, name)| {
            let result =
                results.iter().find(|(found, tensor)| found == name.trim() && !tensor.dtype().is_handle());
            result.map(|(_, tensor)| (key, tensor.clone())).ok_or_else(|| {
                Diagnostic::new(code::UNSAVABLE_OUTPUT, format!("`{name}` gives no data to save as `{key}`"))
                    .in_file(&model.path)
                    .help("name a tensor; for a resource variable, one that is read from it")
            })
        });
        let (variables, prefix) = (variables.collect::<Result<Vec<_>>>()?, self.output.prefix());
        let mut writer = CheckpointWriter::create(&prefix)?;
        writer.add_variables(&variables)?;
        writer.finish()?;
        let rows = variables
            .iter()
            .map(|(key, tensor)| [key.to_string(), format!("{}{}", tensor.dtype(), tensor.shape())]);
        Ok(format!("wrote {}:\n{}", prefix.display(), show::table(rows)))
    }
}

fn keys(count: usize) -> String {
    format!("{count} key{}", if count == 1 { "" } else { "s" })
}
