//! Keeps a slip in a command's paths from destroying one of its other files.

use std::path::{Path, PathBuf};

use clap::ArgMatches;
use regraft_ir::{Diagnostic, Result};

use crate::code;

/// The commands whose `-o` is of another kind than their input, as `view` and `ckpt export`.
const CHANGE_THE_KIND: [&str; 5] = ["view", "run", "export", "compile", "capture"];

/// Refuses to write a page, arrays, a report or a trace to a path that the command names for anything else.
pub(super) fn require_distinct(matches: &ArgMatches) -> Result<()> {
    let (mut name, mut matches) = ("", matches);
    while let Some(inner) = matches.subcommand() {
        (name, matches) = inner;
    }
    let named = matches.ids().flat_map(|id| {
        let paths = matches.try_get_many::<PathBuf>(id.as_str()).ok().flatten();
        paths.into_iter().flatten().map(move |path| (id.as_str(), path, resolved(path)))
    });
    let named = Vec::from_iter(named);
    for (id, path, real) in &named {
        let flag = match *id {
            "output" if CHANGE_THE_KIND.contains(&name) => "-o",
            "report" => "--report",
            "trace" => "--trace",
            "save_position" => "--save-position",
            _ => continue,
        };
        // A position is meant to replace the one that was resumed from.
        let is_other = |other: &str| other != *id && (*id, other) != ("save_position", "resume");
        if named.iter().any(|(other, _, taken)| is_other(other) && is_part(real, taken))
            && (real.is_file() || !real.exists())
        {
            let message = format!("`{flag}` would replace a file that this command also reads or writes");
            return Err(Diagnostic::new(code::SAME_FILE, message)
                .in_file(path)
                .help("give it a name of its own"));
        }
    }
    Ok(())
}

/// Whether a file is `whole`, or one of the files of the SavedModel or the checkpoint that it stands for.
fn is_part(file: &Path, whole: &Path) -> bool {
    let (file, whole) =
        (file.to_string_lossy().replace('\\', "/"), whole.to_string_lossy().replace('\\', "/"));
    let starts = [".index", ".data-", "/saved_model.pb", "/variables/", "/assets/"];
    file.strip_prefix(&whole)
        .is_some_and(|rest| rest.is_empty() || starts.iter().any(|start| rest.starts_with(start)))
}

/// One spelling for a file, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let absolute = std::path::absolute(path).ok()?;
        Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.into())
}
