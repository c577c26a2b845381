//! Golden tests: a fixture is one `.rg` file that names its pipeline, and adding the file adds the test.
//!
//! ```text
//! // run: div-to-mul, dce
//! graph @scale(%x: f32[?, 8]) {
//!   %three = Const {value = 3.0} : f32[]
//!   // skipped: reciprocal is rounded
//!   %third = RealDiv(%x, %three)
//!   fetch %third
//! }
//! ```
//!
//! The result, with its notices and skips, or else the error, is an `insta` snapshot beside the fixture;
//! `INSTA_UPDATE=always` writes it. docs/testing.md lists the other comments, and the checks that no update
//! can get around.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use regraft_golden::{Suite, Verdict};
use regraft_pass::Registry;

/// Defines `main` for a test with `harness = false`, which runs every fixture in a folder, or in the named
/// folders within it: `golden!("tests/golden")` or `golden!("../golden": "a", "b")`. Paths start from the
/// crate's root. The test must also name each crate whose passes it runs: `use my_passes as _;`.
#[macro_export]
macro_rules! golden {
    ($folder:literal) => {
        $crate::golden!($folder: "");
    };
    ($folder:literal: $($within:literal),+ $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::golden::main(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder).as_ref(), &[$($within),+])
        }
    };
}

/// Runs the fixtures in the folders `within` of `root` as tests. Use it through [`golden!`](crate::golden!).
pub fn main(root: &Path, within: &[&str]) -> ExitCode {
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).with_extension("").display().to_string();
    let failing = |path: &Path, problem: String| Trial::test(name(path), || Err(problem.into()));
    let mut trials = Vec::new();
    for folder in within.iter().map(|folder| root.join(folder)) {
        match Suite::find(&folder) {
            Err(error) => trials.push(failing(&folder, error.to_string())),
            Ok(Suite { fixtures, stale }) => {
                trials.extend(
                    stale.iter().map(|path| failing(path, format!("{} has no fixture", path.display()))),
                );
                trials.extend(
                    fixtures.into_iter().map(|path| Trial::test(name(&path), move || Ok(test(&path)?))),
                );
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn test(path: &Path) -> Verdict {
    let report = regraft_golden::check_file(path, &Registry::linked().map_err(|error| error.to_string())?)?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    for omission in report.omissions.iter().filter(|_| !report.is_refusal) {
        _ = writeln!(std::io::stderr(), "note: in {name}, {omission}");
    }
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(path.parent().unwrap_or(path));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(&*name, report.snapshot));
    Ok(())
}

/// Holds a fixture to everything but its snapshot. Returns the text for the snapshot, or what is wrong.
pub fn check(fixture: &str, registry: &Registry) -> Verdict<String> {
    regraft_golden::check(fixture, registry).map(|report| report.snapshot)
}
