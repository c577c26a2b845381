//! Generates the reference in docs/passes.md from the passes that the tool links.

use std::fs;
use std::path::{Path, PathBuf};

use regraft::pass::Registry;

const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p regraft manual -->\n";

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn reference(registry: &Registry) -> String {
    let mut text = String::from("\n## Pipelines\n");
    for (name, file) in registry.pipelines() {
        text += &format!("\n### {name}\n\n```toml\n{file}```\n");
    }
    text += "\n## Passes\n\n| pass | what it does |\n|---|---|\n";
    for (name, manual) in registry.passes() {
        text += &format!("| [`{name}`](#{name}) | {} |\n", manual.summary());
    }
    for (name, manual) in registry.passes() {
        text += &format!("\n### {name}\n\n{manual}\n");
    }
    text
}

#[test]
fn the_manual_is_current() {
    let (path, registry) = (in_repository("docs/passes.md"), Registry::linked().unwrap());
    let found = fs::read_to_string(&path).unwrap();
    let (introduction, _) = found.split_once(MARKER).expect("docs/passes.md has its marker");
    let expected = format!("{introduction}{MARKER}{}", reference(&registry));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(
            found == expected,
            "docs/passes.md is out of date; run `UPDATE_DOCS=1 cargo test -p regraft manual`"
        );
    }
}
