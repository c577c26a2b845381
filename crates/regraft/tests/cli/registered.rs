//! What is asked of every pass that the tool links, whoever adds it.

use std::fs;
use std::path::Path;

use regraft::pass::Registry;
use regraft_golden::{Suite, has_near_miss};
use regraft_testkit::random::{Trial, fixtures, integer_fixtures, stateful_fixtures};

#[test]
fn every_pass_has_golden_fixtures_with_a_near_miss() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/golden");
    for (name, _) in Registry::linked().unwrap().passes() {
        let suite = Suite::find(&root.join(name)).unwrap();
        let found = suite.fixtures.iter().any(|path| has_near_miss(&fs::read_to_string(path).unwrap()));
        assert!(found, "no fixture of `{name}` has a near miss; mark one with `// skipped:` or `// kept:`");
    }
}

#[test]
fn every_pass_and_pipeline_keeps_what_random_graphs_compute() {
    let registry = Registry::linked().unwrap();
    let names = registry.passes().map(|(name, _)| name).chain(registry.pipelines().map(|(name, _)| name));
    for name in names {
        // These refuse what the target cannot run. Any other refusal is a failure.
        let may_refuse = matches!(name, "check-target" | "hold-target" | "legalize");
        let trial = Trial { target: Some("tf-1.3"), may_refuse, cases: 16, ..Trial::new(name) };
        let floats = trial.run(&fixtures(), &registry).unwrap_or_else(|failure| panic!("{failure}"));
        let integers =
            trial.run(&integer_fixtures(), &registry).unwrap_or_else(|failure| panic!("{failure}"));
        assert!(floats.refused + integers.refused < 32, "`{name}` refuses every graph");
        assert!(
            !name.starts_with("legalize") || name == "legalize-edges" || floats.changed > 0,
            "no graph gives `{name}` any work"
        );
    }
}

/// A pass may refuse a graph for what it does with its state, but never get it wrong.
#[test]
fn every_pass_and_pipeline_keeps_state_and_functions_right() {
    let registry = Registry::linked().unwrap();
    let names = registry.passes().map(|(name, _)| name).chain(registry.pipelines().map(|(name, _)| name));
    let failure = |name| {
        let trial = Trial { target: Some("tf-1.15"), may_refuse: true, cases: 12, ..Trial::new(name) };
        match trial.run(&stateful_fixtures(), &registry) {
            Ok(tally) => (tally.refused == 12).then(|| format!("`{name}` refuses every graph")),
            Err(failure) => Some(failure),
        }
    };
    let failures: Vec<_> = names.filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
