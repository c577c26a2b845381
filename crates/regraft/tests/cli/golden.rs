//! `regraft test`.

use std::fs;

use regraft::Tensor;

use crate::{Folder, MODEL};

fn with_fixture(comments: &str) -> Folder {
    let folder = Folder::with_model(MODEL);
    fs::create_dir(folder.path("t")).unwrap();
    folder.write("t/mine.toml", "version = 1\ntarget = 'tf-1.3'\nsteps = ['default']");
    folder.write("t/a.rg", comments);
    folder
}

#[test]
fn a_snapshot_is_written_held_to_and_updated() {
    let folder = with_fixture(&format!("// run: fold-constants, dce{MODEL}"));
    let missing = folder.exits(1, "test t").stdout;
    assert!(missing.contains("it has no snapshot") && missing.ends_with("0 passed, 1 failed\n"));
    assert_eq!(
        folder.ok("test t --update").stdout,
        "ok     t/a.rg\n       wrote t/a.snap\n1 passed, 0 failed\n"
    );
    assert_eq!(folder.ok("test t/a.rg").stdout, "ok     t/a.rg\n1 passed, 0 failed\n");

    let before = folder.text("t/a.snap");
    folder.write("t/a.rg", folder.text("t/a.rg").replace("1.0", "4.0"));
    let changed = folder.exits(1, "test t").stdout;
    assert!(
        changed.contains("-  %two = Const {value = 2.0}")
            && changed.contains("+  %two = Const {value = 8.0}")
    );
    assert_eq!(folder.text("t/a.snap"), before);
    folder.ok("test t --update");
    folder.ok("test t");
}

#[test]
fn a_fixture_may_point_at_a_model_a_pipeline_file_and_a_feed() {
    let folder =
        with_fixture("// pipeline: mine.toml\n// model: ../big.pb\n// outputs: y\n// feed: ../in.npz");
    let model = |first: f32| {
        let weights: Vec<_> = (0..600u16).map(|index| first + f32::from(index)).collect();
        let rows: Vec<_> = weights.chunks(300).collect();
        let body = "%p = MatMul(%pixels, %w) %y = AddV2(%p, %p) %z = Neg(%y)";
        folder.write(
            "big.rg",
            format!("graph(%pixels: f32[?, 2]) {{ %w = Const {{value = {rows:?}}} {body} }}"),
        );
        folder.ok("convert big.rg big.pb");
    };
    model(0.0);
    folder.ok("test t --update");
    let snapshot = folder.text("t/a.snap");
    assert!(snapshot.contains("%w = Const {value = <blake3 ") && snapshot.len() < 600, "{snapshot}");
    assert!(snapshot.contains("%y = Add(") && !snapshot.contains("%z"), "{snapshot}");
    model(1.0);
    assert!(folder.exits(1, "test t").stdout.contains("+  %w = Const {value = <blake3 "));
    folder.feed(&[("pixels", Tensor::scalar(1))]);
    assert!(folder.exits(1, "test t --update").stdout.contains("the original does not run"));
}

#[test]
fn what_was_not_compared_is_said_and_a_refusal_names_no_folder() {
    let custom = "// run: dce\ngraph(%x: f32[2]) { %y = Mine(%x) : f32[2] fetch %y }";
    let folder = with_fixture(custom);
    assert!(folder.exits(1, "test t --update").stdout.contains("the original does not run"));
    assert!(!folder.path("t/a.snap").exists());
    folder.write("t/a.rg", format!("// unchecked: it is a custom op\n{custom}"));
    folder.write("t/custom.rg", custom.replace("// run: dce", ""));
    folder.write("t/b.rg", "// pipeline: mine.toml\n// model: custom.rg");
    let said = folder.ok("test t --update").stdout;
    assert!(
        said.contains("values are not compared: it is a custom op") && said.contains("the model is refused")
    );
    assert!(said.ends_with("2 passed, 0 failed\n"));
    fs::rename(folder.path("t"), folder.path("moved")).unwrap();
    folder.ok("test moved");
}

#[test]
fn stale_snapshots_and_folders_without_fixtures_are_errors() {
    let folder = with_fixture(&format!("// pipeline: default{MODEL}"));
    folder.ok("test t --update");
    fs::rename(folder.path("t/a.rg"), folder.path("t/b.rg")).unwrap();
    assert!(
        folder.exits(1, "test t").stdout.contains("FAILED t/a.snap\n       this snapshot has no fixture")
    );
    assert!(folder.ok("test t --update").stdout.ends_with("1 passed, 0 failed\n"));
    assert!(!folder.path("t/a.snap").exists());

    folder.write("t/other.snap", "---\nsource: tests/other.rs\n---\nnot a fixture's");
    folder.exits(1, "test t --update");
    assert!(folder.path("t/other.snap").exists());
    fs::remove_file(folder.path("t/b.rg")).unwrap();
    assert!(folder.exits(1, "test t").stderr.contains("there are no fixtures in `t`"));
    assert!(folder.exits(1, "test nowhere").stderr.contains("cannot read `nowhere`"));
}

#[test]
fn a_wrong_rewrite_is_rejected_even_by_an_update() {
    let folder =
        with_fixture("// pipeline: mine.toml\ngraph(%x: f32[4]) { %n = Neg(%x) %y = Neg(%n) %z = Exp(%y) }");
    let plant = |replacement: &str| {
        let rule =
            format!("[rules.planted]\nmatch = 'Neg(Neg(x))'\nreplace = '{replacement}'\naccuracy = 'exact'");
        folder.write(
            "t/mine.toml",
            format!("version = 1\noutputs = ['y']\nsteps = ['cse', 'planted', 'dce']\n{rule}"),
        );
    };
    plant("x");
    folder.ok("test t --update");
    let approved = folder.text("t/a.snap");
    assert!(!approved.contains("Neg") && !approved.contains("Exp"), "{approved}");
    plant("Abs(x)");
    assert!(folder.exits(1, "test t --update").stdout.contains("`y` differs in call"));
    assert_eq!(folder.text("t/a.snap"), approved);
    folder.write("t/a.snap", approved.replace("Identity", "Abs"));
    assert!(folder.exits(1, "test t").stdout.contains("`y` differs in call"));
}
