//! A pass in a child process does what it does when linked.

use std::{env, fs};

use regraft::ir::text;
use regraft::pass::{Pipeline, Registry, Summary};
use regraft::prelude::ops::TensorFlow;
use regraft::{PLUGIN_TIMEOUT, with_plugins};

use crate::{Folder, MODEL, repository};

/// Every pass of this program, the built-in ones too, to be run in a child.
fn remote() -> Registry {
    let mut registry = with_plugins(Registry::default(), PLUGIN_TIMEOUT);
    registry.load_plugin(&env::current_exe().unwrap()).unwrap();
    registry
}

/// Between them the fixtures have functions, loops, targets, saved values, skips, notices and refusals.
pub(crate) fn every_golden_fixture_comes_out_as_it_does_linked() {
    let (linked, remote, mut count) = (Registry::linked().unwrap(), remote(), 0);
    let list = |folder| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    for path in list(repository().join("testdata/golden")).flat_map(list) {
        if path.extension().is_some_and(|extension| extension == "rg") {
            let [expected, found] =
                [&linked, &remote].map(|it| regraft_golden::check_file(&path, it).unwrap().snapshot);
            let found = found.lines().filter(|line| !line.contains("note: in the plugin"));
            assert_eq!(found.collect::<Vec<_>>(), expected.lines().collect::<Vec<_>>(), "{}", path.display());
            count += 1;
        }
    }
    assert!(count > 30, "only {count} fixtures ran");
}

pub(crate) fn provenance_and_limits_cross() {
    let outcome = |registry: &Registry, limit| {
        let pipeline = Pipeline::parse("div-to-mul(allow-rounding)", registry).unwrap();
        let (module, mut summary) = (text::parse(MODEL, &TensorFlow).unwrap(), Summary::default());
        let graph = pipeline.run_limited(module, limit, &mut [&mut summary]).unwrap().main;
        let nodes: Vec<_> =
            graph.nodes().map(|(id, node)| format!("{id:?} {node:?} {:?}", graph.origins(id))).collect();
        let stats = summary.passes[0].1;
        (stats.rewrites, stats.changes, stats.accuracy, nodes)
    };
    let (linked, remote) = (Registry::linked().unwrap(), remote());
    for limit in [Some(0), Some(1), Some(2), None] {
        let found = outcome(&remote, limit);
        assert_eq!(found, outcome(&linked, limit));
        assert_eq!(found.0, limit.unwrap_or(2));
    }
}

pub(crate) fn the_stock_binary_writes_what_the_plugins_own_does() {
    let folder = Folder::with_model(MODEL);
    folder.write("mine.toml", "version = 1\nplugins = ['plugin']\nsteps = ['loose']");
    folder.ok("plugin opt model.rg -o own.rg --pipeline loose");
    assert_eq!(folder.text("own.rg").matches("= Mul(").count(), 2);
    for line in [
        "regraft opt --plugin plugin --passes div-to-mul(allow-rounding)",
        "regraft opt --pipeline mine.toml",
        "regraft opt --pipeline mine.toml --plugin ./plugin",
        "plugin opt --pipeline mine.toml",
    ] {
        let [summary, _] = folder.ok(&format!("{line} model.rg -o out.rg"));
        assert!(summary.contains("rounds differently"), "{summary}");
        assert_eq!(folder.text("out.rg"), folder.text("own.rg"), "{line}");
    }
}

pub(crate) fn passes_and_manuals_are_listed() {
    let folder = Folder::with_model(MODEL);
    assert_eq!(folder.ok("regraft passes --plugin plugin")[0], folder.ok("plugin passes")[0]);
    insta::assert_snapshot!(folder.ok("regraft explain div-to-mul --plugin plugin")[0]);
}

pub(crate) fn prints_reach_the_user() {
    let folder = Folder::with_model(MODEL);
    let [stdout, stderr] = folder
        .ok("regraft opt model.rg -o out.rg -q --plugin plugin --passes misbehave(how=print),div-to-mul");
    assert_eq!(stderr, "looking at quarter\nlooking at third\n");
    assert!(!stdout.contains("looking") && folder.text("out.rg").contains("%quarter = Mul("));
}

pub(crate) fn new_saved_values_come_back() {
    let folder = Folder::with_model(
        "graph() {\n %w = VarHandleOp {dtype = f32, shape = shape[]}\n %y = ReadVariableOp(%w) {dtype = f32}\n fetch %y\n}",
    );
    folder.ok("regraft opt model.rg -o out.rg --plugin plugin --passes sevens,freeze");
    assert!(folder.text("out.rg").contains("Const {value = 7.0}"), "{}", folder.text("out.rg"));
}

pub(crate) fn a_scope_holds() {
    let folder = Folder::with_model(MODEL);
    folder.write(
        "mine.toml",
        "version = 1\nplugins = ['plugin']\nsteps = [{ pass = 'loose', scope = 'third' }]",
    );
    folder.ok("regraft opt model.rg -o out.rg --pipeline mine.toml");
    let result = folder.text("out.rg");
    assert!(result.contains("%third = Mul(") && result.contains("%quarter = RealDiv("), "{result}");
}

pub(crate) fn regraft_test_runs_a_plugins_fixtures_and_records_no_crash() {
    let folder = Folder::with_model(MODEL);
    fs::create_dir(folder.path("golden")).unwrap();
    folder.write("golden/good.rg", MODEL);
    folder.ok("regraft test golden --plugin plugin --update");
    assert!(folder.text("golden/good.snap").contains("= Mul("));
    assert!(folder.ok("regraft test golden --plugin plugin")[0].contains("1 passed, 0 failed"));

    let crash = "// run: misbehave(how=panic)\ngraph(%x: f32[2]) {\n %y = RealDiv(%x, %x)\n fetch %y\n}";
    folder.write("golden/crash.rg", crash);
    let report = folder.exits(1, "regraft test golden --plugin plugin --update").concat();
    assert!(report.contains("1 passed, 1 failed"), "{report}");
    assert!(!folder.path("golden/crash.snap").exists());
}
