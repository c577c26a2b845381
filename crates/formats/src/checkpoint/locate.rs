//! Finds a checkpoint's prefix, from whatever the user has at hand.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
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

/// A checkpoint's version and prefix.
pub(super) enum Found {
    /// With the number of shards, unless the prefix is itself the one file.
    V1(PathBuf, Option<u32>),
    V2(PathBuf),
}

/// The checkpoint that `path` is the prefix, a file or the folder of.
pub(super) fn find(path: &Path) -> Result<Found> {
    let name = file::name(path);
    let stem = name.strip_suffix(".index").or(name.strip_suffix(".meta")).or(without_shard(&name));
    let mut candidates = vec![path.to_owned()];
    candidates.extend(stem.map(|stem| path.with_file_name(stem)));
    let folder = if path.is_dir() { path } else { file::folder(path) };
    if path.is_dir() || name == STATE_FILE {
        candidates.extend(of_folder(folder));
    }
    for candidate in &candidates {
        let mut found = with_prefix(candidate).into_iter();
        match (found.next(), found.next()) {
            (Some(only), None) => return Ok(only),
            (Some(_), Some(_)) => {
                let message = "V1 checkpoints with different numbers of shards have this prefix";
                return Err(Diagnostic::new(code::NO_CHECKPOINT, message)
                    .in_file(candidate)
                    .help("name a shard"));
            }
            (None, _) => {}
        }
    }
    let prefixes = prefixes_in(folder);
    let error = match &prefixes[..] {
        [.., last] if path.is_dir() => {
            Diagnostic::new(code::NO_CHECKPOINT, format!("the folder has {} checkpoints", prefixes.len()))
                .help(format!("name one of them, such as `{}`", folder.join(last).display()))
        }
        _ if path.is_file() && stem.is_none() => Diagnostic::new(
            code::NO_CHECKPOINT,
            "this is not a checkpoint, or is a V1 checkpoint that is cut short",
        ),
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
    named.into_iter().chain(shared).find(|prefix| !with_prefix(prefix).is_empty())
}

/// The prefixes that a folder may stand for, best first.
fn of_folder(folder: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(latest) = latest_in(folder) {
        // The folder may have been moved or copied since, perhaps from Windows.
        candidates.extend(latest.rsplit(['/', '\\']).next().map(|name| folder.join(name)));
        let stated = folder.join(&latest);
        let [real, own] = [file::folder(&stated), folder].map(|path| path.canonicalize().ok());
        if real.zip(own).is_some_and(|(real, own)| real.starts_with(own)) {
            candidates.push(stated);
        } else if !with_prefix(&stated).is_empty() {
            // Any other checkpoint here is not the latest.
            if candidates.iter().all(|moved| with_prefix(moved).is_empty()) {
                tracing::warn!(
                    "the folder's latest checkpoint lies outside it, at `{latest}`; to use that, name it"
                );
            }
            return candidates;
        }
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
    Some(CheckpointState::decode(&state[..]).ok()?.model_checkpoint_path)
}

/// Those of its V2 checkpoints, or if it has none, of its V1 checkpoints.
fn prefixes_in(folder: &Path) -> Vec<String> {
    let names = file::names_in(folder);
    let mut prefixes: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".index")).collect();
    if prefixes.is_empty() {
        let tables = names.iter().filter(|name| is_table(&folder.join(name)));
        prefixes.extend(tables.map(|name| v1_shard(name).map_or(&name[..], |(stem, _)| stem)));
        prefixes.dedup();
    }
    prefixes.into_iter().map(String::from).collect()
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

/// `model` and 2 for `model-00001-of-00002`, and for the pattern `model-?????-of-00002`.
fn v1_shard(name: &str) -> Option<(&str, u32)> {
    let (rest, count) = name.rsplit_once("-of-")?;
    let (stem, shard) = rest.rsplit_once('-')?;
    let is_shard = shard == "?????" || shard.len() == 5 && shard.parse::<u32>().is_ok();
    Some((stem, count.parse().ok().filter(|&count| is_shard && count > 0)?))
}

pub(super) fn v1_files(prefix: &Path, shard_count: Option<u32>) -> impl Iterator<Item = PathBuf> {
    (0..shard_count.unwrap_or(1)).map(move |shard| match shard_count {
        Some(count) => file::with_suffix(prefix, &format!("-{shard:05}-of-{count:05}")),
        None => prefix.to_owned(),
    })
}

/// As in TensorFlow, a V2 checkpoint hides a V1 checkpoint of the same prefix.
fn with_prefix(prefix: &Path) -> Vec<Found> {
    if file::with_suffix(prefix, ".index").is_file() {
        return vec![Found::V2(prefix.to_owned())];
    }
    let own = file::name(prefix);
    let named = v1_shard(&own);
    if named.is_none() && !own.ends_with(".index") && is_table(prefix) {
        return vec![Found::V1(prefix.to_owned(), None)];
    }
    let names = if prefix.is_dir() { Vec::new() } else { file::names_in(file::folder(prefix)) };
    let shards = names.iter().filter_map(|name| Some((v1_shard(name)?, name)));
    let shards = shards.filter(|&(shard, _)| named.map_or(shard.0 == own, |named| shard == named));
    // Data sets are sharded under such names too.
    let tables = shards.filter(|(_, name)| is_table(&prefix.with_file_name(name)));
    let sets: BTreeSet<_> = tables.map(|(shard, _)| shard).collect();
    sets.into_iter().map(|(stem, count)| Found::V1(prefix.with_file_name(stem), Some(count))).collect()
}

fn is_table(path: &Path) -> bool {
    let ending = || {
        let (mut file, mut ending) = (File::open(path)?, [0; table::MAGIC.len()]);
        file.seek(SeekFrom::End(-(ending.len() as i64)))?;
        file.read_exact(&mut ending).map(|()| ending)
    };
    path.is_file() && ending().is_ok_and(|ending| ending == table::MAGIC)
}
