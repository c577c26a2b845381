//! Records TensorFlow releases as targets, and tries legalization on the real ones.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::envs::{Environment, execute};
use crate::workspace_root;

#[derive(clap::Args)]
pub(crate) struct RecordArgs {
    /// A name that `cargo xtask env` takes, such as `tf1.3`, or the path of any Python that has TensorFlow.
    python: String,
}

pub(crate) fn record(args: &RecordArgs) -> Result<()> {
    let python = match Environment::from_str(&args.python, true) {
        Ok(environment) => environment.python()?,
        Err(_) => PathBuf::from(&args.python),
    };
    let scratch = tempfile::tempdir()?;
    let recorded = scratch.path().join("release.txt");
    execute(script(python.clone(), "../../regraft/src/cli/target/record_release.py").arg(&recorded))?;
    execute(script(python, "store_release.py").arg(&recorded))
}

pub(crate) fn script(python: PathBuf, name: &str) -> Command {
    let mut command = Command::new(python);
    command.env("PYTHONDONTWRITEBYTECODE", "1").args(["-W", "ignore"]);
    command.arg(workspace_root().join("crates/xtask/scripts").join(name));
    command
}
