use std::fs;
use std::path::{Path, PathBuf};

use regraft_golden::{ModelFile, Suite, Tool, Verdict, check_snapshot};
use regraft_ir::{Diagnostic, Result};
use regraft_pass::prelude::inventory;

use super::plugins::Plugins;
use super::print;
use crate::{LoadOptions, code};

inventory::submit! {
    Tool {
        load: |ModelFile { path, inputs, outputs, checkpoint }| {
            crate::load(path, &LoadOptions { inputs, outputs, checkpoint, ..LoadOptions::default() })
        },
        complete: crate::optimize::completed,
    }
}

/// Run golden tests of pipelines, on small graphs or on your own models.
///
/// Each `.rg` file is a test that names its pipeline in a comment. The result must match the `.snap` file beside
/// it, be valid and stable, and compute what the original does.
#[derive(clap::Args)]
#[command(after_help = "\
A fixture for a model of your own:
  // pipeline: mobile.toml
  // model: ranker.pb
  // outputs: scores

Examples:
  regraft test tests --update
  regraft test tests --plugin target/release/my-passes")]
pub(super) struct Args {
    /// A folder of fixtures, or one fixture.
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// Write the snapshots of the fixtures that pass every other check, and delete those that have no fixture.
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let (suite, registry) = (Suite::find(&self.path)?, self.plugins.registry()?);
        let fixtures = suite.fixtures.iter().map(|path| (path, check_snapshot(path, &registry, self.update)));
        let stale = suite.stale.iter().map(|path| (path, self.retire(path)));
        let (mut passed, mut failed) = (0, 0);
        for (path, verdict) in fixtures.chain(stale) {
            let (word, details) = match verdict {
                Ok(remarks) => {
                    passed += usize::from(suite.fixtures.contains(path));
                    ("ok", remarks.join("\n"))
                }
                Err(problem) => {
                    failed += 1;
                    ("FAILED", problem)
                }
            };
            let details: String =
                details.lines().map(|line| format!("{}\n", format!("       {line}").trim_end())).collect();
            print(&format!("{word:6} {}\n{details}", path.display()))?;
        }
        print(&format!("{passed} passed, {failed} failed\n"))?;
        match failed {
            0 => Ok(String::new()),
            _ => {
                Err(Diagnostic::new(code::TESTS_FAILED, format!("tests failed in `{}`", self.path.display())))
            }
        }
    }

    /// Only a snapshot that a fixture made is deleted: the folder may hold those of other tests too.
    fn retire(&self, snapshot: &Path) -> Verdict<Vec<String>> {
        let text = fs::read_to_string(snapshot).unwrap_or_default();
        let is_ours = text.lines().nth(1).is_some_and(|source| source.ends_with(".rg\""));
        match (self.update, is_ours) {
            (true, true) => {
                fs::remove_file(snapshot).map_err(|error| format!("cannot delete it: {error}"))?
            }
            (false, true) => return Err("this snapshot has no fixture; pass --update to delete it".into()),
            (_, false) => return Err("this snapshot has no fixture; delete it, or move it elsewhere".into()),
        }
        Ok(vec!["deleted, since it has no fixture".into()])
    }
}
