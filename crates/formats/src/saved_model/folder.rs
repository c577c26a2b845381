//! What a SavedModel's folder may replace, and what is copied into it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use regraft_ir::{Assets, Diagnostic, Result};

use super::{EXTRA_ASSETS, FILES, KERAS_METADATA, file_in};
use crate::folder::{StagedFolder, cannot_write};
use crate::{code, file};

/// What TensorFlow and Keras put into the folder, beside the model's file.
const PARTS: [&str; 6] =
    ["variables", Assets::FOLDER, EXTRA_ASSETS, KERAS_METADATA, "fingerprint.pb", "debug"];

/// Refuses a path where there is something other than a SavedModel or an empty folder.
pub(crate) fn require_replaceable(path: &Path) -> Result<()> {
    let refuse = |what: String| {
        let error = Diagnostic::new(code::FOLDER_IN_THE_WAY, format!("the SavedModel would replace {what}"));
        Err(error.in_file(path).help("choose another name, or move that away"))
    };
    if !path.is_dir() {
        return if path.symlink_metadata().is_ok() {
            refuse("something that is not a folder".into())
        } else {
            Ok(())
        };
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| cannot_write(path, &error))?;
    let names = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let others = names.filter(|name| !FILES.contains(&name.as_str()) && !PARTS.contains(&name.as_str()));
    let beside_checkpoint = file::names_in(&path.join("variables")).into_iter().filter(|name| !is_own(name));
    match others.chain(beside_checkpoint.map(|name| format!("variables/{name}"))).min() {
        _ if entries.is_empty() => Ok(()),
        _ if file_in(path).is_none() => refuse("a folder that is not a SavedModel".into()),
        Some(name) => refuse(format!("a folder that also holds `{name}`")),
        None => Ok(()),
    }
}

/// Whether a saver put this into `variables`, for the model's own checkpoint.
fn is_own(name: &str) -> bool {
    ["variables", "variables.index", "checkpoint"].contains(&name)
        || ["variables.data-", "variables-", "variables_temp"].iter().any(|start| name.starts_with(start))
}

impl StagedFolder<'_> {
    /// Streams a file into the new folder.
    pub(super) fn copy(&self, source: &Path, name: impl AsRef<Path>) -> Result<()> {
        let mut from = File::open(source).map_err(|error| cannot_read(source, &error))?;
        let copied = File::create(self.place(name)?).and_then(|mut to| io::copy(&mut from, &mut to));
        copied.map(drop).map_err(|error| cannot_write(&self.destination, &error))
    }

    /// Copies a file, or a folder with all that is in it, from another model's folder. No link may lead out of that.
    pub(super) fn copy_part(&self, model: &Path, part: &str, assets: &Assets) -> Result<()> {
        let model = model.canonicalize().map_err(|error| cannot_read(model, &error))?;
        let mut pending = Vec::from_iter(model.join(part).exists().then(|| PathBuf::from(part)));
        while let Some(name) = pending.pop() {
            let source = model.join(&name);
            let real = source.canonicalize().map_err(|error| cannot_read(&source, &error))?;
            if real.is_dir() && !source.is_symlink() {
                let entries = fs::read_dir(&real).and_then(Iterator::collect::<io::Result<Vec<_>>>);
                let entries = entries.map_err(|error| cannot_read(&source, &error))?;
                pending.extend(entries.iter().map(|entry| name.join(entry.file_name())));
            } else if real.is_file() && (real.starts_with(&model) || assets.allows(&real)) {
                self.copy(&real, name)?;
            } else {
                let message = format!("`{}` is not a plain file within the model's folder", name.display());
                return Err(Diagnostic::new(code::BAD_ASSET, message)
                    .in_file(source)
                    .help("put a copy in its place, or allow what it links to with --allow-read"));
            }
        }
        Ok(())
    }
}

fn cannot_read(path: &Path, cause: &io::Error) -> Diagnostic {
    Diagnostic::new(code::CANNOT_READ, format!("cannot read the file: {cause}"))
        .in_file(path)
        .help("copy all of the model's files again")
}
