//! Files as people really save them, and the first things that a user tries.

use std::fs;

use crate::manual::in_repository;
use crate::{Folder, MODEL};

fn as_saved(text: &str, comment: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{comment}{text}").replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    [
        format!("{comment}{text}").into(),
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

#[test]
fn a_model_is_the_same_however_its_text_is_saved_and_named() {
    let folder = Folder::with_model(MODEL);
    for (ending, comment) in [("rg", "// né\n"), ("pbtxt", "# né\n"), ("json", "// né\n")] {
        folder.ok(&format!("convert model.pb clean.{ending}"));
        for bytes in as_saved(&folder.text(&format!("clean.{ending}")), comment) {
            folder.write("mon modèle.txt", bytes);
            let done = folder.command("convert").args(["mon modèle.txt", "back.pb"]).output().unwrap();
            assert!(done.status.success(), "{ending}: {}", String::from_utf8_lossy(&done.stderr));
            assert_eq!(folder.read("back.pb"), folder.read("model.pb"), "{ending}");
        }
    }
}

#[test]
fn json_may_have_trailing_commas() {
    let folder = Folder::with_model(MODEL);
    folder.ok("convert model.pb -o clean.json");
    let text = folder.text("clean.json").replace("\"\n", "\",\n");
    assert_ne!(text, folder.text("clean.json"));
    folder.write("edited.json", text);
    folder.ok("diff model.pb edited.json --check");
}

#[test]
fn a_pass_that_does_less_than_one_may_think_says_so() {
    let folder = Folder::with_model(MODEL);
    fs::copy(in_repository("testdata/golden/remove-dropout/tf1.rg"), folder.path("dropout.rg")).unwrap();
    let lines = [
        ("model.pb --passes rename-op", "without the option `from`"),
        ("model.pb --passes dce --passes set-device", "without the option `device`"),
        ("model.pb --passes remove-ops(ops=[Summ])", "`Sum`"),
        ("model.pb --passes quantize-weights", "lower `min-elements`"),
        ("dropout.rg --pipeline inference", "still has dropout"),
    ];
    for (line, words) in lines {
        assert!(folder.ok(&format!("opt {line} -o out.pb")).stderr.contains(words), "{line}");
    }
}

#[test]
fn a_fixture_is_the_same_however_it_is_saved() {
    let folder = Folder::with_model(MODEL);
    fs::create_dir(folder.path("tests")).unwrap();
    for (at, bytes) in as_saved(MODEL, "// run: fold-constants\n").into_iter().enumerate() {
        folder.write("tests/fold.rg", bytes);
        folder.ok(if at == 0 { "test tests --update" } else { "test tests" });
    }
}

#[test]
fn a_file_of_another_kind_is_named() {
    let folder = Folder::with_model(MODEL);
    let spoilt = [0xfeff].into_iter().chain(folder.read("model.pb").into_iter().map(u16::from));
    let files: [(Vec<u8>, &str); 3] = [
        ([&b"PK\x03\x04"[..], &[0; 26], b"metadata.json"].concat(), "regraft.from_tf"),
        (b"\xfd7zXZ\0\0".into(), "an xz archive"),
        (spoilt.flat_map(u16::to_le_bytes).collect(), "PowerShell"),
    ];
    for (bytes, words) in files {
        folder.write("other.pb", bytes);
        assert!(folder.refusal("inspect other.pb").contains(words), "{words}");
    }
}

#[test]
fn shells_complete_commands_and_flags() {
    let folder = Folder::with_model(MODEL);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.ok(&format!("completions {shell}")).stdout;
        assert!(script.contains("new-plugin") && script.contains("no-fallback"), "{shell}");
    }
}

#[test]
fn no_color_wins_over_forced_colour() {
    let folder = Folder::with_model(MODEL);
    let is_coloured = |no_color: &str| {
        let mut command = folder.command("--help");
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stdout.contains(&0x1b)
    };
    assert_eq!([is_coloured(""), is_coloured("1")], [true, false]);
}

#[test]
fn the_commands_that_answer_tensorflows_errors_work() {
    let folder = Folder::with_model(MODEL);
    let copy =
        |from: &str, to: &str| fs::copy(in_repository(&format!("testdata/{from}")), folder.path(to)).unwrap();
    copy("models/reshape_int64.pb", "model.pb");
    for ending in ["index", "data-00000-of-00002", "data-00001-of-00002"] {
        copy(&format!("formats/training/model.ckpt-7.{ending}"), &format!("model.ckpt.{ending}"));
    }
    copy("formats/training/model.ckpt-7.meta", "model.meta");
    folder.ok("convert model.pb model.pbtxt");
    folder.ok("opt model.meta -o saved_model --checkpoint model.ckpt");

    let page = fs::read_to_string(in_repository("docs/errors.md")).unwrap();
    let lines = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("regraft ")));
    assert!(lines.len() > 5);
    for line in lines {
        folder.exits(line.starts_with("check").into(), line);
    }
}
