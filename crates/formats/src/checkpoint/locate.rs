//! Finds a checkpoint's prefix, from whatever the user has at hand.

use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Result, did_you_mean};
use regraft_proto::{CheckpointState, Message, text};

use super::table;
use crate::form::{self, Kind};
use crate::{code, file};

/// The file in which a saver notes its latest checkpoint.
const STATE_FILE: &str = "checkpoint";

/// Whether a file is a checkpoint's index or data, or a V1 checkpoint.
pub(crate) fn is_part(path: &Path, contents: &[u8]) -> bool {
    contents.ends_with(&table::MAGIC) || without_shard(&file::name(path)).is_some()
}

/// The prefix of the V2 checkpoint that `path` is the prefix, a file or the folder of.
pub(super) fn prefix(path: &Path) -> Result<PathBuf> {
    let name = file::name(path);
    let stem = name.strip_suffix(".index").or(name.strip_suffix(".meta")).or(without_shard(&name));
    let mut candidates = vec![path.to_owned()];
    candidates.extend(stem.map(|stem| path.with_file_name(stem)));
    let folder = if path.is_dir() { path } else { file::folder(path) };
    if path.is_dir() || name == STATE_FILE {
        candidates.extend(of_folder(folder));
    }
    if let Some(prefix) = candidates.iter().find(|prefix| is_v2(prefix)) {
        return Ok(prefix.clone());
    }
    if let Some(prefix) = candidates.iter().find(|prefix| is_v1(prefix)) {
        let message = "this is a checkpoint in the V1 format, which regraft cannot read";
        return Err(Diagnostic::new(code::UNSUPPORTED_CHECKPOINT, message)
            .in_file(prefix)
            .help("restore it in TensorFlow and save it again: since 1.0, `tf.train.Saver` writes V2"));
    }
    let prefixes = prefixes_in(folder);
    let error = match &prefixes[..] {
        [.., last] if path.is_dir() => {
            Diagnostic::new(code::NO_CHECKPOINT, format!("the folder has {} checkpoints", prefixes.len()))
                .help(format!("name one of them, such as `{}`", folder.join(last).display()))
        }
        _ => Diagnostic::new(code::NO_CHECKPOINT, "there is no checkpoint here")
            .note("a checkpoint is a file PREFIX.index, with one or more files PREFIX.data-*")
            .maybe_help(did_you_mean(stem.unwrap_or(&name), prefixes.iter().map(String::as_str))),
    };
    Err(error.in_file(path))
}

/// The prefix that goes with a model's name, as `model.ckpt-100` does with `model.ckpt-100.meta`.
pub(crate) fn prefix_of_model(model: &Path) -> PathBuf {
    let name = file::name(model);
    let ending = form::ending(model).map_or(0, |(ending, _)| ending.len());
    model.with_file_name(&name[..name.len() - ending])
}

/// The checkpoint, of either version, that lies beside a model: that of the same name, or else the folder's.
pub(crate) fn beside(model: &Path) -> Option<PathBuf> {
    let own = prefix_of_model(model);
    let is_meta = matches!(form::ending(model), Some((_, Kind::MetaGraph(_))));
    // A checkpoint with a MetaGraph of its own is another step's, or another model's.
    let shared = of_folder(file::folder(model)).into_iter();
    let shared = shared.filter(|prefix| !(is_meta && file::with_suffix(prefix, ".meta").exists()));
    let named = [own.clone(), file::with_suffix(&own, ".ckpt")];
    named.into_iter().chain(shared).find(|prefix| is_v2(prefix) || is_v1(prefix))
}

/// The prefixes that a folder may stand for, best first.
fn of_folder(folder: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(latest) = latest_in(folder) {
        // The folder may have been moved or copied since, perhaps from Windows.
        candidates.extend(latest.rsplit(['/', '\\']).next().map(|name| folder.join(name)));
        candidates.push(folder.join(latest));
    }
    if let [only] = &prefixes_in(folder)[..] {
        candidates.push(folder.join(only));
    }
    if folder.join("saved_model.pb").is_file() {
        candidates.push(folder.join("variables/variables"));
    }
    candidates
}

fn latest_in(folder: &Path) -> Option<String> {
    let state = text::to_binary::<CheckpointState>(&std::fs::read(folder.join(STATE_FILE)).ok()?).ok()?;
    let latest = CheckpointState::decode(&state[..]).ok()?.model_checkpoint_path;
    // A sharded V1 checkpoint is noted as a pattern.
    Some(latest.replace("-?????-of-", "-00000-of-"))
}

fn prefixes_in(folder: &Path) -> Vec<String> {
    file::names_in(folder).iter().filter_map(|name| name.strip_suffix(".index")).map(String::from).collect()
}

/// The data files that have this prefix.
pub(super) fn shards_of(prefix: &Path) -> Vec<PathBuf> {
    let (own, names) = (file::name(prefix), file::names_in(file::folder(prefix)));
    let shards = names.iter().filter(|name| without_shard(name) == Some(&own));
    shards.map(|name| file::with_suffix(prefix, &name[own.len()..])).collect()
}

/// `model` for `model.data-00000-of-00002`.
fn without_shard(name: &str) -> Option<&str> {
    let (stem, numbers) = name.rsplit_once(".data-")?;
    let (shard, count) = numbers.split_once("-of-")?;
    (shard.parse::<u32>().is_ok() && count.parse::<u32>().is_ok()).then_some(stem)
}

fn is_v2(prefix: &Path) -> bool {
    file::with_suffix(prefix, ".index").is_file()
}

/// A V1 checkpoint is one table under the prefix itself, or one for each shard.
fn is_v1(prefix: &Path) -> bool {
    let first_shard = format!("{}-00000-of-", file::name(prefix));
    let shard = file::names_in(file::folder(prefix)).into_iter().find(|name| name.starts_with(&first_shard));
    let path = shard.map_or_else(|| prefix.to_owned(), |name| prefix.with_file_name(name));
    path.is_file() && file::map(&path).is_ok_and(|contents| contents.ends_with(&table::MAGIC))
}
