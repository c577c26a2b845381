//! Records TensorFlow releases as targets, and tries legalization on the real ones.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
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
    execute(script(python, "record_release.py").arg(&recorded))?;

    let text = fs::read_to_string(recorded)?;
    let version =
        text.lines().find_map(|line| line.strip_prefix("version ")).context("no version was recorded")?;
    let name = format!("tf-{}.txt", version.split('.').take(2).collect::<Vec<_>>().join("."));
    let registry = workspace_root().join("crates/ops/data").join(&name);
    let path =
        if registry.exists() { registry } else { workspace_root().join("passes/legalize/data").join(name) };
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    println!("{}", path.display());
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct SweepArgs {
    /// The binary to try.
    #[arg(long, default_value = "target/release/regraft")]
    regraft: PathBuf,
}

pub(crate) fn sweep(args: &SweepArgs) -> Result<()> {
    for (target, old) in [("tf-1.3", Environment::Tf1_3), ("tf-1.15", Environment::Tf1_15)] {
        let mut sweep = script(Environment::Tf2.python()?, "sweep_targets.py");
        execute(sweep.arg(&args.regraft).arg(target).arg(old.python()?))?;
    }
    Ok(())
}

pub(crate) fn script(python: PathBuf, name: &str) -> Command {
    let mut command = Command::new(python);
    command.env("PYTHONDONTWRITEBYTECODE", "1").args(["-W", "ignore"]);
    command.arg(workspace_root().join("crates/xtask/scripts").join(name));
    command
}
