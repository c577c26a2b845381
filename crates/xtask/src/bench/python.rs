//! Times a call from Python on the smallest model, which is mostly the cost of calling, beside ONNX Runtime.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde::Serialize;

use super::case::Case;
use super::machine::Cpus;
use super::peer::Peer;
use super::report::median;
use super::worker::Worker;
use crate::envs::{Environment, execute};
use crate::zoo::{self, Batch, Model};

const PROGRAMS: [Peer; 2] = [Peer::RegraftPython, Peer::Onnxruntime];

#[derive(Serialize)]
pub(super) struct Line {
    batch: Batch,
    threads: u16,
    /// For each of the [`PROGRAMS`], the median of each round.
    rounds_ms: [Vec<f64>; 2],
}

/// Installs a wheel beside the peers, or else the checkout.
pub(super) fn install(wheel: Option<&Path>) -> Result<()> {
    let pip =
        ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--force-reinstall"];
    let source = wheel.map_or_else(|| crate::workspace_root().to_owned(), Path::to_owned);
    execute(Command::new(Environment::Peers.python()?).args(pip).arg(source))
}

pub(super) fn run(cpus: &[Cpus], rounds: u16) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for batch in [Batch::One, Batch::Eight] {
        zoo::convert_to_onnx(&[Model::Mlp.folder(batch.variant())?])?;
        for cpus in cpus {
            let case = Case::fixed(Model::Mlp, batch, cpus)?;
            let start = |program: Peer| {
                let (mut worker, result) = (Worker::start(program, cpus)?, case.scratch_file("result.npz"));
                worker.load(&case, program.formats()[0], &result)?;
                case.check_result(&result, "y").map(|_| worker)
            };
            let mut workers = [start(PROGRAMS[0])?, start(PROGRAMS[1])?];
            let mut line = Line { batch, threads: cpus.threads, rounds_ms: Default::default() };
            for _ in 0..rounds {
                for (worker, times) in workers.iter_mut().zip(&mut line.rounds_ms) {
                    times.push(worker.take_turn()?.median_ms);
                }
            }
            lines.push(line);
        }
    }
    Ok(lines)
}

impl Line {
    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| model | batch | threads | {} | {} | speed |",
            PROGRAMS[0].title(),
            PROGRAMS[1].title()
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|")?;
        for Line { batch, threads, rounds_ms } in lines {
            let [ours, theirs] = rounds_ms.each_ref().map(|times| 1e3 * median(times.iter().copied()));
            let batch = crate::name_of(batch);
            writeln!(
                f,
                "| mlp | {batch} | {threads} | {ours:.1} µs | {theirs:.1} µs | {:.2} |",
                theirs / ours
            )?;
        }
        Ok(())
    }
}
