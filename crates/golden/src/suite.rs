//! Fixtures and snapshots on disk.

use std::fs;
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Result};
use similar::TextDiff;

use crate::directives::Directives;

/// What a folder and the folders within it hold, in the order of their names.
#[derive(Debug, Default)]
pub struct Suite {
    /// The `.rg` files, but for those that others name as their model.
    pub fixtures: Vec<PathBuf>,
    /// The `.snap` files that have no fixture.
    pub stale: Vec<PathBuf>,
}

impl Suite {
    /// Looks through a folder, or takes a single fixture. It is an error to find none.
    pub fn find(path: &Path) -> Result<Suite> {
        let mut files = Vec::new();
        collect(path, &mut files)?;
        let having = |extension| files.iter().filter(move |file| file.extension() == Some(extension));
        let model = |fixture: &PathBuf| {
            let source = regraft_pass::read_text(fixture).ok()?;
            fixture.with_file_name(Directives::parse(&source).ok()?.one("model")?).canonicalize().ok()
        };
        let models: Vec<_> = having("rg".as_ref()).filter_map(model).collect();
        let is_model = |file: &&PathBuf| file.canonicalize().is_ok_and(|file| models.contains(&file));
        let fixtures: Vec<_> = having("rg".as_ref()).filter(|file| !is_model(file)).cloned().collect();
        if fixtures.is_empty() {
            return Err(Diagnostic::new(790, format!("there are no fixtures in `{}`", path.display()))
                .help("a fixture is an `.rg` file with a line such as `// pipeline: mine.toml`"));
        }
        let stale = having("snap".as_ref()).filter(|file| !fixtures.contains(&file.with_extension("rg")));
        Ok(Suite { stale: stale.cloned().collect(), fixtures })
    }
}

/// Hidden folders and links to folders are passed over.
fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    if path.is_file() {
        files.push(path.into());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries
        .map_err(|error| Diagnostic::new(791, format!("cannot read `{}`: {error}", path.display())))?;
    entries.sort();
    entries.retain(|entry| entry.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    entries
        .iter()
        .filter(|entry| entry.is_file() || !entry.is_symlink() && entry.is_dir())
        .try_for_each(|entry| collect(entry, files))
}

/// The lines that differ, with a few around them.
pub fn diff(old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().context_radius(2).missing_newline_hint(false).to_string()
}
