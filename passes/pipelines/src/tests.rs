use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regraft_pass::Registry;
use regraft_testkit::{golden, random};

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(24);
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_pass_and_pipeline_keeps_what_a_random_graph_computes(fixture in random::fixtures()) {
        let mut registry = Registry::linked()?;
        let passes = registry.passes().map(|(name, _)| name);
        let names: Vec<_> = passes.chain(registry.pipelines().map(|(name, _)| name)).map(String::from).collect();
        for name in names {
            // One run of a pass may open the way for another, so each is repeated until it is stable.
            let repeated = format!("version = 1\nsteps = [{{ repeat = ['{name}'] }}]");
            registry.add_pipeline(&format!("repeated-{name}"), &repeated)?;
            let fixture = format!("// run: repeated-{name}\n{fixture}");
            match golden::check(&fixture, &registry) {
                Ok(result) => prop_assert!(!result.starts_with("error"), "{fixture}\n{result}"),
                Err(failure) => prop_assert!(false, "{fixture}\n{failure}"),
            }
        }
    }
}
