//! Holds regraft against real TensorFlow releases, on thousands of small graphs.

mod limits;
mod probes;
mod random;
mod retired;
mod sweep;
mod tensorflow;
mod trial;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use regraft_legalize::Target;

/// Holds regraft against the TensorFlow releases that `cargo xtask env` installs.
#[derive(Parser)]
#[command(bin_name = "cargo judge")]
enum Command {
    /// Takes every recorded test through `--target`, and runs the result on the real release.
    Sweep(sweep::Args),
    /// Records which uses of its ops each release rejects or gets wrong, though it has kernels for them.
    Limits(limits::Args),
    /// Runs random graphs before and after a pipeline, on the real TensorFlow and in the interpreter.
    Random(random::Args),
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Sweep(args) => sweep::run(&args),
        Command::Limits(args) => limits::run(&args),
        Command::Random(args) => random::run(&args),
    }
}

/// Does some work for each release, as many at a time as there are cores.
fn for_each<T: Send>(releases: &[Target], work: impl Fn(Target) -> Result<T> + Sync) -> Result<Vec<T>> {
    let (cores, work) = (std::thread::available_parallelism().map_or(1, usize::from), &work);
    let together = |releases: &[Target]| {
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                releases.iter().map(|&release| scope.spawn(move || work(release))).collect();
            threads.into_iter().map(|thread| thread.join().expect("no thread panics")).collect::<Vec<_>>()
        })
    };
    releases.chunks(cores).flat_map(together).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// How a value is spelt on the command line.
fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}
