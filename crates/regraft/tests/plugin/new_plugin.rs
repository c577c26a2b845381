//! `regraft new-plugin`, and the guide that starts with it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regraft::pass::Registry;

use crate::{Folder, MODEL, repository};

pub(crate) fn it_overwrites_nothing() {
    let folder = Folder::with_model(MODEL);
    fs::create_dir_all(folder.path("mine/src")).unwrap();
    folder.write("mine/src/main.rs", "precious");
    assert!(folder.refusal("regraft new-plugin mine").contains("`mine/src/main.rs` already exists"));
    assert_eq!(folder.text("mine/src/main.rs"), "precious");

    // This is found only once other files have been made.
    fs::remove_dir_all(folder.path("mine/src")).unwrap();
    folder.write("mine/tests", "a file");
    assert!(folder.refusal("regraft new-plugin mine").contains("cannot create"));
    assert_eq!(fs::read_dir(folder.path("mine")).unwrap().count(), 1);
}

pub(crate) fn it_checks_the_name_and_the_source() {
    let folder = Folder::with_model(MODEL);
    let errors = ["3d", "a.b", "test", "mine --regraft-path ."];
    insta::assert_snapshot!(
        errors.map(|rest| folder.refusal(&format!("regraft new-plugin {rest}"))).join("\n")
    );

    fs::create_dir_all(folder.path("fork/crates/regraft")).unwrap();
    folder.write("fork/crates/regraft/Cargo.toml", "");
    folder.ok("regraft new-plugin deep/3d --name solid --regraft-path fork");
    let (manifest, fork) = (folder.text("deep/3d/Cargo.toml"), folder.path("fork").canonicalize().unwrap());
    let dependency = format!("path = \"{}/crates/regraft\", default-features = false", fork.display());
    assert!(manifest.contains("name = \"solid\"") && manifest.contains(&dependency), "{manifest}");
}

pub(crate) fn its_snapshot_is_current() {
    let result = regraft_testkit::golden::check(MODEL, &Registry::linked().unwrap()).unwrap();
    let (_, snapshot) =
        include_str!("../../template/tests/golden/div-to-mul.snap.in").rsplit_once("---\n").unwrap();
    assert_eq!(snapshot, result);
}

/// A fenced block of the guide, and the file that the text before it ends by naming, as in "`src/lib.rs`:".
struct Block<'a> {
    language: &'a str,
    file: Option<&'a str>,
    text: &'a str,
}

fn blocks(markdown: &str) -> Vec<Block<'_>> {
    let parts: Vec<_> = markdown.split("```").collect();
    let blocks = parts.chunks_exact(2).map(|pair| {
        let (language, text) = pair[1].split_once('\n').unwrap();
        Block {
            language,
            text,
            file: pair[0].trim_end().strip_suffix("`:").and_then(|text| text.rsplit('`').next()),
        }
    });
    blocks.collect()
}

/// The walk-through, and the reference that follows it.
fn guide() -> [String; 2] {
    let text = fs::read_to_string(repository().join("docs/writing-a-pass.md")).unwrap();
    <[&str; 2]>::from(text.split_once("\n## Reference\n").unwrap()).map(String::from)
}

pub(crate) fn the_guide_quotes_the_sources() {
    let [_, reference] = guide();
    let quotes: Vec<_> = blocks(&reference).into_iter().filter(|block| block.language == "rust").collect();
    assert!(!quotes.is_empty());
    for Block { file, text, .. } in quotes {
        let source = fs::read_to_string(repository().join(file.expect("a quote names its file"))).unwrap();
        assert!(source.contains(text), "this is not in {file:?}:\n{text}");
    }
}

pub(crate) fn the_guide_works_word_for_word() {
    // Cargo finds the dependencies already built in this program's own target folder.
    let stock = Path::new(env!("CARGO_BIN_EXE_regraft"));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut script = "set -eu\ncargo() { ln -sfn \"$TARGET\" target; command cargo \"$@\"; }\n".to_owned();
    let ([walk_through, _], mut printed) = (guide(), Vec::new());
    for block in blocks(&walk_through) {
        match block {
            Block { file: Some(file), text, .. } => script += &format!("cat > '{file}' <<'END'\n{text}END\n"),
            Block { language: "sh", text, .. } => script += text,
            Block { text, .. } => printed.push(text),
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}:{}", stock.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(&folder).env("PATH", path).env("TARGET", target);
    let output = shell.env("CARGO_NET_OFFLINE", "true").env_remove("INSTA_UPDATE").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && !stderr.contains("warning"), "{stdout}\n{stderr}");
    assert!(printed.len() >= 3);
    for text in printed {
        assert!(stdout.contains(text), "the guide shows\n{text}\nbut its commands print\n{stdout}");
    }
}
