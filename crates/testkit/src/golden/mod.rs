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
//! | comment | meaning |
//! |---|---|
//! | `run: a,b(option=1)` | the pipeline, in the short form |
//! | `target: tf-1.3` | the pipeline's target |
//! | `skipped: words` | a pass must decline the node on the next line, for a reason that holds these words |
//! | `feed: x = [2, 3] : i64[2]` | a value instead of a seeded one; if `x` is not an input, for the original only |
//! | `saved: w = [1.0, 2.0] : f32[2]` | a variable's value in the checkpoint |
//! | `unchecked: why` | do not compare values, since the interpreter cannot run the graph |
//!
//! The result, with its notices and skips, or else the error, is an `insta` snapshot beside the fixture;
//! `INSTA_UPDATE=always` writes it. A snapshot alone could approve a wrong answer, so the result must also
//! pass the verifier after each pass, parse back from its text, stay the same in a second run, and compute
//! what the original does: bit for bit, unless a rewrite declares that it is not exact.

mod fixture;
mod values;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use regraft_ir::{Diagnostic, Module, text};
use regraft_ops::TensorFlow;
use regraft_pass::{Pipeline, Registry, Skips, Summary, Verifier};

use self::fixture::Fixture;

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
    let mut trials = Vec::new();
    for folder in within.iter().map(|folder| root.join(folder)) {
        let paths = fixtures(&folder);
        if paths.is_empty() {
            let message = format!("there are no fixtures in {}", folder.display());
            trials.push(Trial::test(folder.display().to_string(), || Err(message.into())));
        }
        for path in paths {
            let name = path.strip_prefix(root).unwrap_or(&path).with_extension("").display().to_string();
            trials.push(Trial::test(name, move || Ok(test(&path)?)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn fixtures(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let is_fixture = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rg");
    paths.into_iter().flat_map(|path| if is_fixture(&path) { vec![path] } else { fixtures(&path) }).collect()
}

fn test(path: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    let snapshot = check(&text, &Registry::linked().map_err(|error| error.to_string())?)?;
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(path.parent().unwrap_or(path));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    settings.bind(|| insta::assert_snapshot!(&*name, snapshot));
    Ok(())
}

/// Holds a fixture to everything but its snapshot. Returns the text for the snapshot, or what is wrong.
pub fn check(fixture: &str, registry: &Registry) -> Result<String, String> {
    let fixture = Fixture::parse(fixture, registry)?;
    verify(&fixture.module).map_err(|error| format!("the fixture is not valid:\n{error}"))?;
    let (mut summary, mut skips) = (Summary::default(), Skips::default());
    let result = match run(&fixture.pipeline, &fixture.module, &mut summary, &mut skips)? {
        Ok(result) => result,
        Err(refusal) => return Ok(refusal.to_string()),
    };
    let printed = text::print(&result, &TensorFlow);
    let failure = |problem: String| format!("{problem}\n\nthe result:\n{printed}");

    for (node, words) in &fixture.skipped {
        if !skips.iter().any(|skip| skip.node == *node && skip.reason.contains(words)) {
            let found: Vec<_> = skips.iter().map(|skip| skip.to_string()).collect();
            return Err(failure(format!("`{node}` was not skipped for \"{words}\"; the skips: {found:#?}")));
        }
    }
    let reparsed = text::parse(&printed, &TensorFlow)
        .map_err(|error| failure(format!("it does not parse:\n{error}")))?;
    require_same(&printed, &reparsed, "parsing it back").map_err(failure)?;
    let again = run(&fixture.pipeline, &result, &mut Summary::default(), &mut Skips::default())?;
    let again = again.map_err(|error| failure(format!("a second run refuses it:\n{error}")))?;
    require_same(&printed, &again, "a second run").map_err(failure)?;
    if !fixture.is_unchecked {
        let accuracy = summary.passes.iter().map(|(_, stats)| stats.accuracy).max().unwrap_or_default();
        values::compare(&fixture, &result, accuracy).map_err(failure)?;
    }

    let notices = summary.notices.iter().map(|notice| format!("// notice: {notice}\n"));
    Ok(notices.chain(skips.iter().map(|skip| format!("// {skip}\n"))).chain([printed]).collect())
}

/// A refusal is an outcome like any other, whereas a broken graph is a failure.
fn run(
    pipeline: &Pipeline,
    module: &Module,
    summary: &mut Summary,
    skips: &mut Skips,
) -> Result<Result<Module, Diagnostic>, String> {
    let mut is_broken = false;
    let mut verifier = Verifier(|module: &Module| verify(module).inspect_err(|_| is_broken = true));
    match pipeline.run(module.clone(), &mut [summary, skips, &mut verifier]) {
        Err(error) if is_broken => Err(error.to_string()),
        outcome => Ok(outcome),
    }
}

fn verify(module: &Module) -> Result<(), Diagnostic> {
    regraft_ir::verify(module, &TensorFlow).map_err(|mut faults| faults.swap_remove(0))
}

fn require_same(printed: &str, other: &Module, cause: &str) -> Result<(), String> {
    let other = text::print(other, &TensorFlow);
    if other == printed { Ok(()) } else { Err(format!("{cause} changes the result to:\n{other}")) }
}

#[cfg(test)]
mod tests;
