//! Times regraft beside other runtimes, on the same models, CPUs and inputs.
//!
//! A machine's speed drifts, so the programs take turns, and only a ratio from one run means much.

mod calls;
mod case;
mod data;
mod files;
mod gpu;
mod graphs;
mod growth;
mod machine;
mod peer;
mod python;
mod report;
mod row;
mod speeds;
mod startup;
mod usage;
mod worker;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{ValueEnum, value_parser};
use tempfile::TempDir;

use self::files::Task;
use self::machine::Machine;
use self::report::Report;
use crate::envs::execute;
use crate::zoo::Model;

#[derive(clap::Args)]
#[command(after_help = "\
Without --calls, --models, --startup, --tasks, --optimizer, --growth, --data or --python, everything but the GPU is timed.

Examples:
  cargo xtask bench --calls --startup
  cargo xtask bench --gpu --tune --gpu-python ~/cuda-env/bin/python
  cargo xtask bench --models resnet50 --batches 1 --threads 2 --peers openvino --no-open")]
pub(crate) struct Args {
    /// Time calls, of every model unless --models chooses.
    #[arg(long)]
    calls: bool,
    /// Time the calls of these models.
    #[arg(long, value_delimiter = ',')]
    models: Vec<Model>,
    /// Time calls on a GPU instead, at batch 1.
    #[arg(long)]
    gpu: bool,
    /// Time start-up, from a cold and a warm kernel cache, beside ONNX Runtime.
    #[arg(long)]
    startup: bool,
    /// Time this work on files.
    #[arg(long, value_delimiter = ',')]
    tasks: Vec<Task>,
    /// Time the optimizer beside Grappler.
    #[arg(long)]
    optimizer: bool,
    /// Measure how time and memory grow with a graph.
    #[arg(long)]
    growth: bool,
    /// Time tf.data pipelines beside TensorFlow, and measure the memory of streaming a large dataset.
    #[arg(long)]
    data: bool,
    /// Time a call from Python beside ONNX Runtime's.
    #[arg(long)]
    python: bool,
    /// Time this wheel, instead of building one.
    #[arg(long, value_name = "PATH")]
    wheel: Option<PathBuf>,
    #[command(flatten)]
    data_options: data::Args,
    /// The thread counts for calls, start-up and pipelines.
    #[arg(long, value_delimiter = ',', default_value = "1,2", value_parser = value_parser!(u16).range(1..))]
    threads: Vec<u16>,
    #[command(flatten)]
    call_options: calls::Args,
    #[command(flatten)]
    gpu_options: gpu::Args,
    /// The model whose start-up to time.
    #[arg(long, default_value = "resnet50", value_name = "MODEL")]
    startup_model: Model,
    #[command(flatten)]
    files: files::Args,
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
    let everything = !(args.calls
        || args.gpu
        || args.startup
        || args.optimizer
        || args.growth
        || args.data
        || args.python)
        && args.models.is_empty()
        && args.tasks.is_empty();
    let all_models = everything || (args.calls && args.models.is_empty());
    let models = if all_models { Model::value_variants() } else { &args.models };
    let (models, gpu_models): (&[_], &[_]) = match (args.gpu, args.models.is_empty()) {
        (false, _) => (models, &[]),
        (true, true) => (&[], &gpu::MODELS),
        (true, false) => (&[], models),
    };
    let tasks = if everything { Task::value_variants() } else { &args.tasks };
    let machine = Machine::detect();
    let cpus = args.threads.iter().map(|&count| machine.cpus_for(count)).collect::<Result<Vec<_>>>()?;
    // Whatever has to be built is built before anything is timed.
    let regraft = args.regraft.clone().map_or_else(build_release, Ok)?;
    args.call_options.build(models)?;
    let times_python = everything || args.python;
    times_python.then(|| python::install(args.wheel.as_deref())).transpose()?;

    // Calls come last, as this process's peak memory is the least that can be measured.
    let tasks = tasks.iter().map(|task| task.run(&args.files, &regraft, args.rounds, scratch()?.path()));
    let tasks = tasks.collect::<Result<_>>()?;
    let graphs = match everything || args.optimizer {
        true => graphs::run(&regraft, args.rounds, scratch()?.path())?,
        false => Vec::new(),
    };
    let growth = match everything || args.growth {
        true => growth::run(&regraft, args.rounds, scratch()?.path())?,
        false => Vec::new(),
    };
    let data = match everything || args.data {
        true => data::run(&args.data_options, &cpus, &regraft, args.rounds, scratch()?.path())?,
        false => Vec::new(),
    };
    let startup = match everything || args.startup {
        true => startup::run(args.startup_model, &cpus, &regraft, args.rounds, scratch()?.path())?,
        false => Vec::new(),
    };
    let python = if times_python { python::run(&cpus, args.rounds)? } else { Vec::new() };
    let gpu = match cpus.last().filter(|_| args.gpu) {
        Some(cpus) => gpu::run(&args.gpu_options, gpu_models, cpus, &regraft, args.rounds)?,
        None => Vec::new(),
    };
    let rows = calls::run(&args.call_options, models, &cpus, &regraft, args.rounds)?;

    let report =
        Report { machine, rounds: args.rounds, rows, gpu, startup, tasks, graphs, growth, data, python };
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

fn build_release() -> Result<PathBuf> {
    let root = crate::workspace_root();
    let target =
        std::path::absolute(std::env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), Into::into))?;
    let build = ["build", "--release", "--package", "regraft", "--target-dir"];
    execute(Command::new(env!("CARGO")).current_dir(root).args(build).arg(&target))?;
    Ok(target.join("release/regraft"))
}
