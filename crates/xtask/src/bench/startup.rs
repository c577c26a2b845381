//! Times how long a new process takes to give its first result, with its peak memory, beside ONNX Runtime.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::TempDir;

use super::case::{Case, Timing};
use super::machine::Cpus;
use super::peer::{Format, Peer};
use super::report::median;
use super::usage::{measure, parse};
use super::worker::Worker;
use crate::name_of;
use crate::zoo::{self, Batch, Model, Variant};

/// One program's starts on one number of threads.
#[derive(Serialize)]
pub(super) struct Line {
    model: Model,
    threads: u16,
    program: String,
    rounds: Vec<Start>,
}

#[derive(Serialize)]
struct Start {
    seconds: f64,
    peak_bytes: u64,
    /// The peak of a Python process when it had imported the peer.
    imports_bytes: Option<u64>,
}

pub(super) fn run(
    model: Model,
    cpus: &[Cpus],
    regraft: &Path,
    rounds: u16,
    scratch: &Path,
) -> Result<Vec<Line>> {
    zoo::convert_to_onnx(&[model.folder(Variant::Batch1)?])?;
    let mut lines = Vec::new();
    for cpus in cpus {
        let (case, threads) = (Case::fixed(model, Batch::One, cpus)?, cpus.threads);
        let mut programs = ["regraft, cold cache", "regraft, warm cache", Peer::Onnxruntime.title()]
            .map(|program| Line { model, threads, program: program.into(), rounds: Vec::new() });
        for round in 1..=rounds {
            let cache = TempDir::new_in(scratch)?;
            let cold = start_regraft(&case, regraft, cache.path())?;
            let warm = start_regraft(&case, regraft, cache.path())?;
            let peer = start_peer(&case, cpus).context("starting ONNX Runtime")?;
            for (line, start) in programs.iter_mut().zip([cold, warm, peer]) {
                eprintln!(
                    "start-up on {threads} thread(s), round {round}: {} takes {:.3} s",
                    line.program, start.seconds
                );
                line.rounds.push(start);
            }
        }
        case.check_regraft(regraft)?;
        lines.extend(programs);
    }
    Ok(lines)
}

fn start_regraft(case: &Case<'_>, regraft: &Path, cache: &Path) -> Result<Start> {
    let usage = measure(case.bench(regraft).env("REGRAFT_CACHE_DIR", cache))?;
    let Timing { load_ms, .. } = parse(&usage.stdout)?;
    Ok(Start { seconds: load_ms / 1e3, peak_bytes: usage.peak_bytes, imports_bytes: None })
}

fn start_peer(case: &Case<'_>, cpus: &Cpus) -> Result<Start> {
    let (mut worker, result) = (Worker::start(Peer::Onnxruntime, cpus)?, case.scratch_file("result.npz"));
    let seconds = worker.load(case, Format::Onnx, &result)?.load_ms / 1e3;
    case.check_result(&result, "y")?;
    // regraft's peak includes later calls too.
    let peak_bytes = worker.take_turn()?.peak_bytes;
    Ok(Start { seconds, peak_bytes, imports_bytes: Some(worker.imported.peak_bytes) })
}

impl Line {
    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| model | threads | program | to the first result | peak memory | less Python and its imports |"
        )?;
        writeln!(f, "|---|--:|---|--:|--:|--:|")?;
        let megabytes = |bytes: Option<u64>| {
            bytes.map(|bytes| format!("{:.0} MB", bytes as f64 / 1e6)).unwrap_or_default()
        };
        for Line { model, threads, program, rounds } in lines {
            let seconds = median(rounds.iter().map(|start| start.seconds));
            let peak = megabytes(rounds.iter().map(|start| start.peak_bytes).max());
            let net = megabytes(
                rounds.iter().filter_map(|start| Some(start.peak_bytes - start.imports_bytes?)).max(),
            );
            writeln!(f, "| {} | {threads} | {program} | {seconds:.3} s | {peak} | {net} |", name_of(model))?;
        }
        f.write_str(
            "\nA time runs from opening the model to the end of its first call, in a new process; Python's imports are\n\
             not counted. It is the median of the rounds. Peak memory is their highest resident set, over further calls\n\
             too, mapped pages included. With a cold cache it is the C compiler's, if that is higher.\n",
        )
    }
}
