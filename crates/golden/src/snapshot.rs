//! Snapshots on disk. The files are `insta`'s, so that `regraft test`, pytest and `cargo test` can share a folder.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use regraft_pass::Registry;

use crate::Verdict;

/// Checks a fixture, and holds its result against the snapshot beside it; with `update`, writes that instead.
/// Returns what the user should know of a fixture that passes.
pub fn check_snapshot(fixture: &Path, registry: &Registry, update: bool) -> Verdict<Vec<String>> {
    let report = crate::check_file(fixture, registry)?;
    let (path, found, mut remarks) =
        (fixture.with_extension("snap"), report.snapshot.trim_end(), report.omissions);
    match read(&path)? {
        Some(expected) if expected == found => {}
        _ if update => {
            let name = fixture.file_name().unwrap_or_default().to_string_lossy();
            let text = format!("---\nsource: {name:?}\n---\n{found}\n");
            regraft_formats::write_atomically(&path, |file| file.write_all(text.as_bytes()))
                .map_err(|error| error.to_string())?;
            remarks.push(format!("wrote {}", path.display()));
        }
        Some(expected) => {
            let diff = crate::diff(&format!("{expected}\n"), &format!("{found}\n"));
            return Err(format!(
                "the result (+) is not the snapshot (-); if it is right, pass --update\n{diff}"
            ));
        }
        None => return Err("it has no snapshot; pass --update to write one".into()),
    }
    Ok(remarks)
}

fn read(path: &Path) -> Verdict<Option<String>> {
    let text = match fs::read_to_string(path) {
        Ok(text) => text.replace("\r\n", "\n"),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
    };
    let body = text.strip_prefix("---\n").and_then(|rest| rest.split_once("---\n")).map(|(_, body)| body);
    Ok(Some(body.unwrap_or(&text).trim_end().into()))
}
