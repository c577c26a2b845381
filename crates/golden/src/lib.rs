//! Golden fixtures: what `regraft test` and the testkit's `golden!` have in common. docs/testing.md is the manual.
//!
//! A snapshot alone could approve a wrong answer. So a result must also pass the verifier after each pass, parse
//! back from its text, stay the same in a second run, and compute what the original does.

mod abridge;
mod check;
mod directives;
mod fixture;
mod snapshot;
mod suite;
#[cfg(test)]
mod tests;
mod values;

pub use check::{Report, check, check_file};
pub use directives::has_near_miss;
pub use fixture::{ModelFile, Tool};
pub use snapshot::check_snapshot;
pub use suite::{Suite, diff};

/// What is wrong with a fixture or with its result, in words.
pub type Verdict<T = ()> = Result<T, String>;
