//! Records what real TensorFlow does with each op's cases, into `testdata/ops` and `testdata/state`.

use anyhow::Result;

use crate::envs::{Environment, execute};
use crate::releases::script;
use crate::workspace_root;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The modules of `crates/xtask/scripts/op_cases` to record, such as `conv`; all by default.
    families: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut recorder = script(Environment::Tf2.python()?, "record_ops.py");
    execute(recorder.arg(workspace_root().join("testdata/ops")).args(&args.families))
}

pub(crate) fn state() -> Result<()> {
    let mut recorder = script(Environment::Tf2.python()?, "record_state.py");
    execute(recorder.arg(workspace_root().join("testdata/state")))
}
