//! Copies a checkpoint, renaming and dropping keys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regraft_ir::{Diagnostic, Result, did_you_mean};

use super::objects::{OBJECT_GRAPH, Objects, SLOT, split_slot};
use super::{Checkpoint, CheckpointWriter};
use crate::code;

/// What a copy changes. A name stands for that key and all below it: `dense` takes in `dense/kernel`, but not
/// `dense_1`. Every name is matched against the original keys, and must match one.
#[derive(Clone, Debug, Default)]
pub struct KeyEdits {
    /// Old and new names. They apply all at once, so two can be swapped, and the longest match wins.
    pub renames: Vec<(String, String)>,
    /// Names to leave out, in which `*` stands for any text.
    pub drops: Vec<String>,
}

impl KeyEdits {
    /// What a key becomes, or `None` if it is dropped.
    pub fn apply(&self, key: &str) -> Option<String> {
        (!self.drops.iter().any(|pattern| takes_in(pattern, key))).then(|| self.renamed(key))
    }

    pub(super) fn renamed(&self, key: &str) -> String {
        let renamed = |path: &str| match self.rename_of(path) {
            Some((old, new)) => format!("{new}{}", &path[old.len()..]),
            None => path.to_owned(),
        };
        match split_slot(key).filter(|_| self.rename_of(key).is_none_or(|(old, _)| !old.contains(SLOT))) {
            Some((variable, optimizer, rest)) => {
                format!("{}{SLOT}{}/{rest}", renamed(variable), renamed(optimizer))
            }
            None => renamed(key),
        }
    }

    /// The renames that change a key: one at most, but for a slot.
    pub(super) fn renames_of(&self, key: &str) -> impl Iterator<Item = &(String, String)> {
        paths(key).filter_map(|path| self.rename_of(path))
    }

    fn rename_of(&self, path: &str) -> Option<&(String, String)> {
        self.renames.iter().filter(|(old, _)| is_under(path, old)).max_by_key(|(old, _)| old.len())
    }

    /// Refuses a name without effect, and two keys that would become one.
    fn check(&self, keys: &[&str]) -> Result<()> {
        let unmatched = self.drops.iter().find(|pattern| !keys.iter().any(|key| takes_in(pattern, key)));
        let below = |old| keys.iter().filter(move |key| paths(key).any(|path| is_under(path, old)));
        let mut olds = self.renames.iter().map(|(old, _)| old);
        if let Some(name) = unmatched.or_else(|| olds.find(|old| below(old).next().is_none())) {
            let names: BTreeSet<_> = keys.iter().flat_map(|key| paths(key)).flat_map(scopes).collect();
            return Err(Diagnostic::new(code::MISSING_KEY, format!("no key is `{name}`, or lies below it"))
                .help(did_you_mean(name, names).unwrap_or("`regraft ckpt list` shows the keys".into())));
        }
        let refuse = |message: String| Err(Diagnostic::new(code::BAD_KEY_EDIT, message));
        let mut seen = BTreeSet::new();
        for (old, new) in &self.renames {
            if !seen.insert(old) {
                return refuse(format!("`{old}` is renamed twice"));
            } else if old == OBJECT_GRAPH || new == OBJECT_GRAPH {
                return refuse(format!("`{OBJECT_GRAPH}` is TensorFlow's own key, and can only be dropped"));
            } else if below(old).all(|key| self.apply(key).is_none()) {
                return refuse(format!("`{old}` is both renamed and dropped"));
            }
        }
        let mut sources = BTreeMap::new();
        for (new, key) in keys.iter().filter_map(|key| Some((self.apply(key)?, key))) {
            if let Some(other) = sources.insert(new.clone(), key) {
                let message = format!("both `{other}` and `{key}` would be saved as `{new}`");
                return Err(Diagnostic::new(code::BAD_KEY_EDIT, message).help("rename or drop the other too"));
            }
        }
        Ok(())
    }
}

impl Checkpoint {
    /// Writes a V2 copy, whole or not at all, with its object graph changed to match. `prefix` may be its own.
    ///
    /// Checksums are compared on the way. Values of any type and size pass through a small buffer; from a V1
    /// checkpoint, one slice is in memory at a time.
    pub fn copy_to(&self, prefix: impl AsRef<Path>, edits: &KeyEdits) -> Result<()> {
        self.edited(prefix.as_ref(), edits)?.finish()
    }

    pub(super) fn edited(&self, prefix: &Path, edits: &KeyEdits) -> Result<CheckpointWriter> {
        self.require_text_keys()?;
        let mut keys: Vec<_> = self.keys().collect();
        edits.check(&keys).map_err(|error| error.in_file(&self.prefix))?;
        let mut writer = CheckpointWriter::create(prefix)?;
        let changes = !edits.renames.is_empty() || !edits.drops.is_empty();
        if changes && self.contains(OBJECT_GRAPH) && edits.apply(OBJECT_GRAPH).is_some() {
            keys.retain(|&key| key != OBJECT_GRAPH);
            let objects = Objects::decode(&self.read(OBJECT_GRAPH)?);
            let mut objects =
                objects.ok_or_else(|| self.damaged(OBJECT_GRAPH, "it is not a graph of objects"))?;
            objects.follow(edits, &keys).map_err(|error| error.in_file(&self.prefix))?;
            writer.add(OBJECT_GRAPH, &objects.encode())?;
        }
        for (new, key) in keys.iter().filter_map(|key| Some((edits.apply(key)?, key))) {
            writer.add_copy(&new, self, key)?;
        }
        Ok(writer)
    }
}

/// A slot belongs to its optimizer as well as to its variable.
fn paths(key: &str) -> impl Iterator<Item = &str> {
    [key].into_iter().chain(split_slot(key).map(|(_, optimizer, _)| optimizer))
}

fn takes_in(pattern: &str, key: &str) -> bool {
    paths(key).any(|path| matches(pattern, path))
}

/// `a`, `a/b` and `a/b/c` for the last.
fn scopes(key: &str) -> impl Iterator<Item = &str> {
    key.match_indices('/').map(|(end, _)| &key[..end]).chain([key])
}

fn is_under(key: &str, name: &str) -> bool {
    key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn matches(pattern: &str, key: &str) -> bool {
    let Some((start, others)) = pattern.split_once('*') else { return is_under(key, pattern) };
    let (middle, end) = others.rsplit_once('*').unwrap_or(("", others));
    scopes(key).filter_map(|scope| scope.strip_prefix(start)?.strip_suffix(end)).any(|between| {
        middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_whole_parts_of_a_key() {
        let matching = |pattern| ["a/Adam", "a/Adam_1", "ab/c", "a"].map(|key| matches(pattern, key));
        assert_eq!(matching("a"), [true, true, false, true]);
        assert_eq!(matching("*/Adam"), [true, false, false, false]);
        assert_eq!(matching("*/Adam*"), [true, true, false, false]);
        assert_eq!(matching("a*a"), [false; 4]);
        assert_eq!(matching("*b"), [false, false, true, false]);
    }
}
