//! Names that every system, and tensorflow-datasets, takes.

use regraft_ir::{Diagnostic, Result};
use rustc_hash::FxHashMap;

use crate::code;

fn bad_name(problem: String) -> Diagnostic {
    Diagnostic::new(code::BAD_NAME, problem)
}

/// One part of a path.
pub(super) fn check_file(name: &str) -> Result<()> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_uppercase();
    let is_port = |kind| {
        stem.strip_prefix(kind)
            .is_some_and(|number: &str| number.chars().count() == 1 && number.chars().all(char::is_numeric))
    };
    let why = match name.chars().find(|&c| c.is_control() || r#"<>:"/\|?*"#.contains(c)) {
        Some(forbidden) => format!("has `{}`", forbidden.escape_debug()),
        None if ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
            || is_port("COM")
            || is_port("LPT") =>
        {
            "names a device".into()
        }
        None if name.is_empty() || name.ends_with(['.', ' ']) => "ends in a dot or a space".into(),
        None if name.len() > 255 => "is too long".into(),
        None => return Ok(()),
    };
    Err(bad_name(format!("Windows cannot have the file `{name}`, which {why}"))
        .help("rename the split or the feature that it is named after"))
}

/// Refuses two names that are one to Windows and macOS.
pub(super) fn check_distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = FxHashMap::default();
    match names.into_iter().find_map(|name| Some((seen.insert(name.to_lowercase(), name)?, name))) {
        Some((first, second)) if first == second => {
            Err(bad_name(format!("two {what} are named `{first}`")).help("rename one"))
        }
        Some((first, second)) => Err(bad_name(format!(
            "the {what} `{first}` and `{second}` differ only in case, so on Windows they would be one"
        ))
        .help("rename one")),
        None => Ok(()),
    }
}

pub(super) fn check_splits<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    let is_plain = |name: &&str| {
        !name.is_empty()
            && *name != "all"
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    if let Some(name) = names.clone().find(|name| !is_plain(name)) {
        return Err(bad_name(format!("a split cannot be named `{name}`"))
            .help("use letters, digits, `_` and `-`; to tfds, `all` means every split"));
    }
    if names.clone().next().is_none() {
        return Err(Diagnostic::new(code::NO_SPLIT, "there are no splits to save"));
    }
    check_distinct("splits", names)
}

pub(super) fn check_dataset(name: &str) -> Result<()> {
    match name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        true => Ok(()),
        false => Err(bad_name(format!("a dataset cannot be named `{name}`"))
            .help("start with a letter, and use letters, digits and `_`")),
    }
}

/// A name for a dataset that is saved in this folder.
pub(super) fn after_folder(folder: &std::path::Path) -> String {
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if check_dataset(&name).is_ok() { name } else { "dataset".into() }
}
