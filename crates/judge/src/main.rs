//! Holds regraft against real TensorFlow releases, on thousands of small graphs.

mod limits;
mod probes;
mod random;
mod retired;
mod sweep;
mod tensorflow;
mod trial;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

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
    let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < releases.len());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(at) = take() {
                    let result = work(releases[at]);
                    results.lock().expect("no thread panics").insert(at, result);
                }
            });
        }
    });
    results.into_inner().expect("no thread panics").into_values().collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// How a value is spelt on the command line.
fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}
