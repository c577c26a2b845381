//! Generators, recorders and the benchmark.

mod bench;
mod envs;
mod proto;
mod record_ops;
mod releases;
mod zoo;

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};

/// Chores for regraft's developers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Times regraft beside other runtimes, after checking each one's results against TensorFlow's.
    Bench(Box<bench::Args>),
    /// Builds the benchmark's models, and prints the folder of each.
    Zoo(zoo::Args),
    /// Installs real TensorFlow releases or the benchmark's peers, and prints the path of each Python.
    Env(envs::Args),
    /// Generates the Rust types for TensorFlow's wire schema.
    Proto(proto::Args),
    /// Records the results of real TensorFlow that each op is tested against.
    RecordOps(record_ops::Args),
    /// Records the same for tables, lists, arrays, stacks, optionals and partitions.
    RecordState,
    /// Records a TensorFlow release's ops and CPU kernels, which makes it a target.
    ///
    /// `cargo judge limits` records its limits.
    RecordRelease(releases::RecordArgs),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Zoo(args) => zoo::run(&args),
        Command::Env(args) => envs::run(&args),
        Command::Proto(args) => proto::run(&args),
        Command::RecordOps(args) => record_ops::run(&args),
        Command::RecordState => record_ops::state(),
        Command::RecordRelease(args) => releases::record(&args),
    }
}

/// The top folder of the repository.
fn workspace_root() -> PathBuf {
    let mut root = Path::new(env!("CARGO_MANIFEST_DIR")).to_owned();
    root.pop();
    root.pop();
    root
}

/// How a value is spelt on the command line.
fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}
