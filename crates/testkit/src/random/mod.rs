//! Well-typed random graphs, and a way to hold a pass to them in one line.
//!
//! ```
//! use regraft_pass::prelude::*;
//!
//! /// Turns division by a constant into multiplication, which is cheaper.
//! #[derive(Default, Deserialize, Describe)]
//! #[serde(default, rename_all = "kebab-case")]
//! struct DivToMul {
//!     /// Also accept divisors such as 3.0, whose reciprocal is rounded.
//!     allow_rounding: bool,
//! }
//!
//! inventory::submit! { PassInfo::rewrite::<DivToMul>("div-to-mul") }
//!
//! impl Rewrite for DivToMul {
//!     type Root = ops::RealDiv;
//!
//!     fn rewrite(&self, div: ops::RealDiv, patch: &mut Patch<'_>) -> Outcome {
//!         let divisor = patch.float_constant(div.y).or_skip("divisor is not a float constant")?;
//!         let inverse = divisor.reciprocal().or_skip("reciprocal is zero, subnormal or not finite")?;
//!         (inverse.exact || self.allow_rounding).or_skip("reciprocal is rounded")?;
//!         patch.declare(inverse.accuracy());
//!         let factor = patch.constant(inverse.tensor);
//!         patch.replace_with(ops::Mul { x: div.x, y: factor })
//!     }
//! }
//!
//! # fn main() {
//! let tally = regraft_testkit::random::hold("div-to-mul");
//! assert!(tally.changed > 0);
//! # }
//! ```

mod functions;
mod graphs;
mod integers;
mod state;
#[cfg(test)]
mod tests;
mod varied;

use std::cell::Cell;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use regraft_golden::Verdict;
use regraft_pass::Registry;

pub use self::graphs::fixtures;
pub use self::integers::integer_fixtures;
pub use self::state::stateful_fixtures;
pub use self::varied::{Precision, Sample, varied_fixtures};

/// What a pass did with the graphs that it was tried on.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// How many it changed. If none, the trial showed only that the pass leaves other graphs alone.
    pub changed: usize,
    /// How many it refused.
    pub refused: usize,
}

/// Holds linked passes, in the short form, to seeded [`fixtures`], [`integer_fixtures`] and [`stateful_fixtures`].
///
/// # Panics
/// With the smallest graph that they refuse or get wrong, as a fixture that is ready to be saved.
#[track_caller]
pub fn hold(passes: &str) -> Tally {
    let registry = Registry::linked().unwrap_or_else(|error| panic!("{error}"));
    let graphs = proptest::prop_oneof![3 => fixtures(), 1 => integer_fixtures(), 1 => stateful_fixtures()];
    match Trial::new(passes).run(&graphs, &registry) {
        Ok(tally) => tally,
        Err(failure) => panic!("{failure}"),
    }
}

/// [`hold`], with its settings laid open.
#[derive(Clone, Debug)]
pub struct Trial<'a> {
    /// In the short form. They are repeated until they are stable.
    pub passes: &'a str,
    /// The pipeline's target.
    pub target: Option<&'a str>,
    /// Whether a refusal is in order, as it is for a check.
    pub may_refuse: bool,
    /// How many graphs to try. `PROPTEST_CASES` overrides it, and `PROPTEST_RNG_SEED` picks other graphs.
    pub cases: u32,
}

impl<'a> Trial<'a> {
    /// 64 graphs, no target and no refusals.
    pub fn new(passes: &'a str) -> Trial<'a> {
        Trial { passes, target: None, may_refuse: false, cases: 64 }
    }

    /// Makes every check of a golden test on each graph. A failure is shrunk.
    pub fn run(&self, graphs: &impl Strategy<Value = String>, registry: &Registry) -> Verdict<Tally> {
        let mut registry = registry.clone();
        // One run of a pass may open the way for another.
        let repeated = format!("version = 1\nsteps = [{{ repeat = [{:?}] }}]", self.passes);
        registry.add_pipeline("under-trial", &repeated).map_err(|error| error.to_string())?;
        let target = self.target.map(|target| format!("// target: {target}\n")).unwrap_or_default();

        let tally = Cell::new(Tally::default());
        let outcome = TestRunner::new(config(self.cases)).run(graphs, |graph| {
            let fixture = format!("// run: under-trial\n{target}{graph}");
            let report = regraft_golden::check(&fixture, &registry).map_err(TestCaseError::fail)?;
            if report.is_refusal && !self.may_refuse {
                return Err(TestCaseError::fail(report.snapshot));
            }
            tally.update(|Tally { changed, refused }| Tally {
                changed: changed + usize::from(report.changes > 0 && !report.is_refusal),
                refused: refused + usize::from(report.is_refusal),
            });
            Ok(())
        });
        match outcome {
            Ok(()) => Ok(tally.get()),
            Err(TestError::Abort(why)) => Err(why.to_string()),
            Err(TestError::Fail(why, graph)) => Err(format!(
                "{why}\n\nthe smallest fixture that fails:\n// run: {}\n{target}{graph}",
                self.passes
            )),
        }
    }
}

fn config(cases: u32) -> Config {
    let usual = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { cases },
        rng_seed: if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { usual.rng_seed },
        failure_persistence: None,
        max_shrink_iters: 1024,
        ..usual
    }
}
