//! Calls on a GPU, beside the GPU runtimes that are installed, or else beside regraft's own untiled kernels.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::machine::Cpus;
use super::peer::{Format, Peer};
use super::report::{median, milliseconds};
use super::usage::{output, parse};
use super::worker::Worker;
use crate::name_of;
use crate::zoo::{self, Batch, Model, Variant};

pub(super) const MODELS: [Model; 5] =
    [Model::Mlp, Model::Lstm, Model::MobilenetV2, Model::Resnet50, Model::Minilm];

#[derive(clap::Args)]
#[group(id = "gpu_options")]
pub(super) struct Args {
    /// With --gpu: which one, as `regraft devices` lists them.
    #[arg(long, requires = "gpu")]
    adapter: Option<String>,
    /// With --gpu: a Python that has onnxruntime-gpu or OpenVINO [default: the peers', which has OpenVINO].
    #[arg(long, value_name = "PATH", requires = "gpu")]
    gpu_python: Option<PathBuf>,
    /// With --gpu: time the tiles first.
    #[arg(long, requires = "gpu")]
    tune: bool,
}

#[derive(Serialize)]
pub(super) struct Line {
    model: Model,
    adapter: String,
    dispatches: f64,
    error: f64,
    ms: f64,
    baseline: String,
    baseline_ms: f64,
}

#[derive(Deserialize)]
struct Timing {
    median_ms: f64,
    adapter: String,
    profile: Option<Profile>,
}

#[derive(Deserialize)]
struct Profile {
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    calls: f64,
}

pub(super) fn run(
    args: &Args,
    models: &[Model],
    cpus: &Cpus,
    regraft: &Path,
    rounds: u16,
) -> Result<Vec<Line>> {
    let mut peers = Vec::new();
    for peer in [Peer::OnnxruntimeCuda, Peer::OpenvinoGpu] {
        match Worker::start_in(args.gpu_python.as_deref(), peer, cpus) {
            Ok(worker) => peers.push((peer, worker)),
            Err(error) => eprintln!("{} is left out: {error:#}", peer.title()),
        }
    }
    let line = |&model: &Model| {
        let folders = model.build(&[Variant::Batch1])?;
        if !peers.is_empty() {
            zoo::convert_to_onnx(&folders)?;
        }
        let contest = Contest { args, regraft, case: Case::fixed(model, Batch::One, cpus)? };
        contest
            .run(model, &mut peers, rounds)
            .with_context(|| format!("timing {} on the GPU", name_of(&model)))
    };
    models.iter().map(line).collect()
}

struct Contest<'a> {
    args: &'a Args,
    regraft: &'a Path,
    case: Case<'a>,
}

impl Contest<'_> {
    fn run(&self, model: Model, peers: &mut [(Peer, Worker)], rounds: u16) -> Result<Line> {
        let (case, result) = (&self.case, self.case.scratch_file("result.npz"));
        let check = |is_tiled: bool| {
            output(self.command("run", is_tiled).arg("-o").arg(&result))?;
            case.check_result(&result, "Identity").context("regraft's result is wrong")
        };
        let (error, mut rivals) = (check(true)?, Vec::new());
        for (peer, worker) in peers {
            match worker.load(case, Format::Onnx, &result).and_then(|_| case.check_result(&result, "y")) {
                Ok(_) => rivals.push((
                    format!("{} {}", peer.title(), worker.imported.version),
                    Some(worker),
                    Vec::new(),
                )),
                Err(error) => eprintln!("{} is left out: {error:#}", peer.title()),
            }
        }
        if rivals.is_empty() {
            check(false)?;
            rivals.push(("regraft with untiled products".into(), None, Vec::new()));
        }
        let time = |is_tiled: bool, flags: &[&str]| -> Result<Timing> {
            parse(&output(self.command("bench", is_tiled).arg("--json").args(flags))?)
        };
        let Timing { median_ms, adapter, profile } = time(true, &["--profile"])?;
        let mut ours = vec![median_ms];
        for round in 1..=rounds {
            for (_, worker, times) in &mut rivals {
                times.push(match worker {
                    Some(worker) => worker.take_turn()?.median_ms,
                    None => time(false, &[])?.median_ms,
                });
            }
            if round < rounds {
                ours.push(time(true, &[])?.median_ms);
            }
        }
        let medians = rivals.into_iter().map(|(name, _, times)| (name, median(times.into_iter())));
        let (baseline, baseline_ms) =
            medians.min_by(|a, b| a.1.total_cmp(&b.1)).context("nothing was timed")?;
        let dispatches = profile.iter().flat_map(|profile| &profile.kernels).map(|kernel| kernel.calls).sum();
        Ok(Line { model, adapter, dispatches, error, ms: median(ours.into_iter()), baseline, baseline_ms })
    }

    fn command(&self, subcommand: &str, is_tiled: bool) -> Command {
        let mut command = self.case.regraft(self.regraft, subcommand);
        command.args(["--backend", "gpu"]).env("REGRAFT_GPU_TILES", if is_tiled { "on" } else { "off" });
        command.args(self.args.adapter.iter().flat_map(|adapter| ["--adapter", adapter]));
        command.args(self.args.tune.then_some("--tune"));
        command
    }
}

impl Line {
    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| model | dispatches | error | regraft | baseline | its time | speed |\n|---|--:|--:|--:|---|--:|--:|"
        )?;
        for Line { model, dispatches, error, ms, baseline, baseline_ms, .. } in lines {
            let (name, speed, [ours, theirs]) =
                (name_of(model), baseline_ms / ms, [*ms, *baseline_ms].map(milliseconds));
            writeln!(
                f,
                "| {name} | {dispatches} | {error:.1e} | {ours} | {baseline} | {theirs} | {speed:.2} |"
            )?;
        }
        let adapter = &lines[0].adapter;
        writeln!(
            f,
            "\nMilliseconds a call at batch 1, with the copies to and from the device, on {adapter}."
        )?;
        if adapter.contains("(software,") {
            writeln!(f, "That is no GPU: these times are the CPU's, and say nothing of a GPU's.")?;
        }
        Ok(())
    }
}
