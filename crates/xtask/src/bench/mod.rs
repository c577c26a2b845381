//! Times regraft beside other runtimes, on the same models, CPUs and inputs.
//!
//! A machine's speed drifts, so the programs take turns, and only a ratio from one run means much.

mod files;
mod graphs;
mod machine;
mod programs;
mod report;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{ValueEnum, value_parser};
use tempfile::TempDir;

use self::files::Task;
use self::machine::Machine;
use self::programs::{Peer, Trial};
use self::report::{Entry, Report, Row};
use crate::envs::execute;
use crate::name_of;
use crate::zoo::Model;

const DEFAULT_MODELS: [Model; 4] = [Model::Mlp, Model::MobilenetV2, Model::Resnet50, Model::Minilm];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The models whose calls to time [default: mlp,mobilenet_v2,resnet50,minilm, or none with --tasks].
    #[arg(long, value_delimiter = ',')]
    models: Vec<Model>,
    /// The work on files to time [default: all, or none with --models].
    #[arg(long, value_delimiter = ',')]
    tasks: Vec<Task>,
    /// Time the optimizer beside Grappler [default: only without --models and --tasks].
    #[arg(long)]
    optimizer: bool,
    #[command(flatten)]
    files: files::Args,
    /// The thread counts to time them on.
    #[arg(long, value_delimiter = ',', default_value = "1,2", value_parser = value_parser!(u16).range(1..))]
    threads: Vec<u16>,
    /// The runtimes to compare with.
    #[arg(long, value_delimiter = ',', default_value = "onnxruntime,openvino")]
    peers: Vec<Peer>,
    /// How many turns each program gets.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// Also write every round's figures to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Time this binary, instead of building a release.
    #[arg(long, value_name = "PATH")]
    regraft: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (models, tasks, times_optimizer) = match (&args.models[..], &args.tasks[..], args.optimizer) {
        ([], [], false) => (&DEFAULT_MODELS[..], Task::value_variants(), true),
        chosen => chosen,
    };
    let machine = Machine::detect();
    let launchers = args.threads.iter().map(|&count| machine.launcher(count)).collect::<Result<Vec<_>>>()?;
    // Whatever has to be built is built before anything is timed.
    let regraft = args.regraft.clone().map_or_else(build_release, Ok)?;
    for model in models {
        model.folder()?;
        if args.peers.iter().any(|peer| peer.reads_onnx()) {
            model.convert_to_onnx()?;
        }
    }

    // These come first, while this process is still small: its memory is the least that can be measured.
    let tasks = tasks.iter().map(|task| task.run(&args.files, &regraft, args.rounds, scratch()?.path()));
    let tasks = tasks.collect::<Result<_>>()?;
    let graphs =
        if times_optimizer { graphs::run(&regraft, args.rounds, scratch()?.path())? } else { Vec::new() };
    let mut rows = Vec::new();
    for &model in models {
        for (&threads, launcher) in args.threads.iter().zip(&launchers) {
            let trial = Trial::new(model.folder()?, threads, launcher, &regraft)?;
            let title = format!("{} on {threads} thread(s)", name_of(&model));
            let programs = take_turns(args, &trial, &title).with_context(|| format!("timing {title}"))?;
            rows.push(Row::new(model, threads, programs));
        }
    }
    let report = Report { machine, rounds: args.rounds, rows, tasks, graphs };
    print!("{report}");
    if let Some(path) = &args.json {
        let json = serde_json::to_string_pretty(&report)? + "\n";
        fs::write(path, json).with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(())
}

/// The usual temporary folder may be in memory.
fn scratch() -> Result<TempDir> {
    let cache = crate::envs::cache("regraft-zoo")?;
    fs::create_dir_all(&cache)?;
    Ok(TempDir::new_in(cache)?)
}

/// Each program's timings, with regraft's first.
fn take_turns(args: &Args, trial: &Trial<'_>, title: &str) -> Result<Vec<Entry>> {
    let mut timings = vec![Vec::new(); 1 + args.peers.len()];
    for round in 0..usize::from(args.rounds) {
        for turn in 0..timings.len() {
            // Each round starts with another program, so that none always follows the same one.
            let index = (round + turn) % timings.len();
            let timing = match index {
                0 => trial.time_regraft()?,
                _ => trial.time_peer(args.peers[index - 1])?,
            };
            eprintln!(
                "{title}, round {}: {} takes {:.4} ms",
                round + 1,
                title_of(args, index),
                timing.median_ms
            );
            timings[index].push(timing);
        }
    }
    Ok(timings
        .into_iter()
        .enumerate()
        .map(|(index, rounds)| Entry::new(title_of(args, index), rounds))
        .collect())
}

fn title_of(args: &Args, program: usize) -> &'static str {
    program.checked_sub(1).map_or("regraft", |peer| args.peers[peer].title())
}

fn build_release() -> Result<PathBuf> {
    let root = crate::workspace_root();
    let target =
        std::path::absolute(std::env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), Into::into))?;
    let build = ["build", "--release", "--package", "regraft", "--target-dir"];
    execute(Command::new(env!("CARGO")).current_dir(root).args(build).arg(&target))?;
    Ok(target.join("release/regraft"))
}
