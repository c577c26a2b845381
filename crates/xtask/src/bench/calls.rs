//! Has regraft and its peers take turns at calling each model.

use std::path::Path;

use anyhow::{Context, Result};
use clap::value_parser;

use super::case::{Case, Timing};
use super::machine::Cpus;
use super::peer::{Format, Peer};
use super::row::{Failure, FailureKind, Ours, Row, Theirs};
use super::usage::{output, parse};
use super::worker::Worker;
use crate::name_of;
use crate::zoo::{self, Batch, Model, Variant};

#[derive(clap::Args)]
#[group(id = "call_options")]
pub(super) struct Args {
    /// The batch sizes for calls.
    #[arg(long, value_delimiter = ',', default_value = "1,8")]
    batches: Vec<Batch>,
    /// The runtimes to compare calls with.
    #[arg(long, value_delimiter = ',', default_value = "onnxruntime,openvino,xla,tract")]
    peers: Vec<Peer>,
    /// Those of --threads on which regraft is also timed with run-time sizes [default: the first].
    #[arg(long, value_delimiter = ',', value_name = "THREADS", value_parser = value_parser!(u16).range(1..))]
    open_threads: Vec<u16>,
    /// Do not time run-time sizes.
    #[arg(long, conflicts_with = "open_threads")]
    no_open: bool,
}

impl Args {
    /// Builds every file that the calls of these models need.
    pub(super) fn build(&self, models: &[Model]) -> Result<()> {
        let fixed = self.batches.iter().map(|batch| batch.variant());
        let variants: Vec<_> = fixed.chain((!self.no_open).then_some(Variant::Open)).collect();
        let mut fixed_folders = Vec::new();
        for model in models {
            fixed_folders.extend(model.build(&variants)?.into_iter().take(self.batches.len()));
        }
        if self.peers.iter().any(|peer| peer.formats().contains(&Format::Onnx)) {
            zoo::convert_to_onnx(&fixed_folders)?;
        }
        Ok(())
    }

    fn times_open_on(&self, threads: u16, first: u16) -> bool {
        !self.no_open
            && (self.open_threads.contains(&threads) || self.open_threads.is_empty() && threads == first)
    }
}

pub(super) fn run(
    args: &Args,
    models: &[Model],
    cpus: &[Cpus],
    regraft: &Path,
    rounds: u16,
) -> Result<Vec<Row>> {
    if models.is_empty() {
        return Ok(Vec::new());
    }
    // A wrong result ends the run, so all are checked first. From the last, as more CPUs build kernels sooner.
    let mut groups = Vec::new();
    for these in cpus.iter().rev() {
        let open = args.times_open_on(these.threads, cpus[0].threads);
        let pairs = models.iter().flat_map(|&model| args.batches.iter().map(move |&batch| (model, batch)));
        let contests = pairs.map(|(model, batch)| Contest::new(model, batch, these, open, regraft));
        groups.push((these, contests.collect::<Result<Vec<_>>>()?));
    }

    let mut rows = Vec::new();
    for (cpus, contests) in groups.into_iter().rev() {
        // Importing is slow, so a peer's process serves every model.
        let setups =
            args.peers.iter().flat_map(|&peer| peer.formats().iter().map(move |&format| (peer, format)));
        let mut rivals: Vec<_> =
            setups.map(|(peer, format)| Rival { peer, format, cpus, worker: None }).collect();
        for contest in contests {
            let title = contest.title.clone();
            let row = contest.run(&mut rivals, &rows, rounds).with_context(|| format!("timing {title}"))?;
            rows.push(row);
        }
    }
    rows.sort_by_key(|row| (models.iter().position(|&model| model == row.model), u8::from(row.batch)));
    Ok(rows)
}

/// One row of the table, before it is timed.
struct Contest<'a> {
    title: String,
    regraft: &'a Path,
    fixed: Case<'a>,
    open: Option<Case<'a>>,
    row: Row,
}

impl<'a> Contest<'a> {
    fn new(model: Model, batch: Batch, cpus: &'a Cpus, open: bool, regraft: &'a Path) -> Result<Self> {
        let threads = cpus.threads;
        let title = format!("{} at batch {} on {threads} thread(s)", name_of(&model), name_of(&batch));
        eprintln!("checking {title}");
        let check = |case: &Case<'_>| {
            let error = case.check_regraft(regraft);
            let error = error.with_context(|| format!("checking {title}, from {}", case.folder.display()))?;
            anyhow::Ok(Ours { error, turns_ms: Vec::new() })
        };
        let fixed = Case::fixed(model, batch, cpus)?;
        let open = open.then(|| Case::open(model, batch, cpus)).transpose()?;
        let row = Row {
            model,
            batch,
            threads,
            fixed: check(&fixed)?,
            open: open.as_ref().map(check).transpose()?,
            peers: Vec::new(),
        };
        Ok(Contest { title, regraft, fixed, open, row })
    }

    fn run(mut self, rivals: &mut [Rival<'_>], earlier: &[Row], rounds: u16) -> Result<Row> {
        let mut running = Vec::new();
        for (index, rival) in rivals.iter_mut().enumerate() {
            let theirs = match self.timed_already(rival, earlier) {
                Some(theirs) => theirs.clone(),
                None => rival.load(&self.fixed)?,
            };
            match &theirs.failure {
                Some(failure) => {
                    eprintln!("{}: {} is left out: {}", self.title, rival.title(), failure.reason)
                }
                None if theirs.turns_ms.is_empty() => running.push(index),
                None => {}
            }
            self.row.peers.push(theirs);
        }
        for round in 1..=rounds {
            // regraft goes between the peers, to be near each in time. Their order changes every round.
            let (before, after) = running.split_at(running.len() / 2);
            self.time_peers(rivals, before, round);
            self.time_regraft(round)?;
            self.time_peers(rivals, after, round);
            running.reverse();
            self.row.retain_hopeful(&mut running);
        }
        Ok(self.row)
    }

    /// A peer that has only one thread is timed once for all thread counts.
    fn timed_already<'r>(&self, rival: &Rival<'_>, earlier: &'r [Row]) -> Option<&'r Theirs> {
        let row = earlier.iter().find(|row| (row.model, row.batch) == (self.row.model, self.row.batch))?;
        row.peers.iter().find(|theirs| {
            rival.peer.is_single_threaded() && (theirs.peer, theirs.format) == (rival.peer, rival.format)
        })
    }

    fn time_regraft(&mut self, round: u16) -> Result<()> {
        let fixed = ("regraft", &self.fixed, &mut self.row.fixed);
        let open = self.open.as_ref().zip(self.row.open.as_mut());
        let open = open.map(|(case, ours)| ("regraft with run-time sizes", case, ours));
        let mut turns: Vec<_> = [fixed].into_iter().chain(open).collect();
        if round.is_multiple_of(2) {
            turns.reverse();
        }
        for (name, case, ours) in turns {
            let Timing { median_ms, .. } = parse(&output(&mut case.bench(self.regraft))?)?;
            eprintln!("{}, round {round}: {name} takes {median_ms:.4} ms", self.title);
            ours.turns_ms.push(median_ms);
        }
        Ok(())
    }

    fn time_peers(&mut self, rivals: &mut [Rival<'_>], chosen: &[usize], round: u16) {
        for &index in chosen {
            let (name, theirs) = (rivals[index].title(), &mut self.row.peers[index]);
            match rivals[index].worker().and_then(Worker::take_turn) {
                Ok(turn) => {
                    eprintln!("{}, round {round}: {name} takes {:.4} ms", self.title, turn.median_ms);
                    theirs.turns_ms.push(turn.median_ms);
                }
                Err(error) => {
                    eprintln!("{}: {name} is left out: {error:#}", self.title);
                    theirs.failure = Some(Failure::new(FailureKind::Fails, &error));
                }
            }
        }
    }
}

/// One peer, reading one format.
struct Rival<'a> {
    peer: Peer,
    format: Format,
    cpus: &'a Cpus,
    worker: Option<Worker>,
}

impl Rival<'_> {
    fn title(&self) -> String {
        format!("{} on {}", self.peer.title(), self.format.file())
    }

    /// Started on first use, and again after a crash.
    fn worker(&mut self) -> Result<&mut Worker> {
        let alive = self.worker.take().filter(|worker| !worker.has_ended());
        Ok(self.worker.insert(alive.map_or_else(|| Worker::start(self.peer, self.cpus), Ok)?))
    }

    /// Only a peer that cannot even be imported is an error.
    fn load(&mut self, case: &Case<'_>) -> Result<Theirs> {
        let (peer, format, result) = (self.peer, self.format, case.scratch_file("result.npz"));
        let worker = self.worker()?;
        let failure = match worker.load(case, format, &result) {
            Ok(_) => {
                case.check_result(&result, "y").err().map(|error| Failure::new(FailureKind::Wrong, &error))
            }
            Err(error) => Some(Failure::new(FailureKind::Fails, &error)),
        };
        Ok(Theirs { peer, format, version: worker.imported.version.clone(), turns_ms: Vec::new(), failure })
    }
}
