//! Times tf.data pipelines beside TensorFlow, with their peak memory. TensorFlow checks each one's first batches.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Serialize;

use super::machine::Cpus;
use super::report::median;
use super::usage::{Usage, measure, output, parse, script};

const SCRIPT: &str = "bench_data.py";

const PIPELINES: [(&str, &str); 3] = [
    ("records", "TFRecord → parse → shuffle → batch"),
    ("batched", "TFRecord → shuffle → batch → parse"),
    ("text", "text → split → lookup → padded batch"),
];

#[derive(clap::Args)]
#[group(id = "pipelines")]
pub(super) struct Args {
    /// The size of the dataset that --data streams. Twice as much disk is needed; 0 leaves it out.
    #[arg(long, default_value_t = 5.0, value_name = "GB")]
    dataset_gb: f64,
}

/// Times are the median of the rounds, and memory is their highest.
#[derive(Serialize)]
pub(super) struct Line {
    pipeline: String,
    threads: u16,
    seconds: f64,
    peak_bytes: u64,
    /// As it is written, and with parallel calls and a prefetch.
    tensorflow: Option<[f64; 2]>,
}

struct Bench<'a> {
    regraft: &'a Path,
    folder: &'a Path,
    rounds: u16,
}

pub(super) fn run(
    args: &Args,
    cpus: &[Cpus],
    regraft: &Path,
    rounds: u16,
    folder: &Path,
) -> Result<Vec<Line>> {
    let (bench, mut lines) = (Bench { regraft, folder, rounds }, Vec::new());
    output(script(SCRIPT, "make")?.arg(folder))?;
    for (name, title) in PIPELINES {
        for cpus in cpus {
            lines.push(bench.race(name, title, cpus)?);
        }
    }
    if let Some(cpus) = cpus.last().filter(|_| args.dataset_gb > 0.0) {
        output(script(SCRIPT, "make-large")?.arg(folder).arg(args.dataset_gb.to_string()))?;
        let title = format!("{} GB → parse → shuffle → batch", args.dataset_gb);
        lines.push(bench.race("large", &title, cpus)?);
        let usage = measure(bench.command("save", "large", cpus).arg("-o").arg(folder.join("saved")))?;
        lines.push(Line::new("the same, saved as a dataset", cpus, &[usage], None));
    }
    Ok(lines)
}

impl Bench<'_> {
    fn command(&self, subcommand: &str, name: &str, cpus: &Cpus) -> Command {
        let mut command = cpus.command(self.regraft);
        command.args(["data", subcommand]).arg(self.folder.join(name).join("pipeline.pb"));
        command
    }

    fn race(&self, name: &str, title: &str, cpus: &Cpus) -> Result<Line> {
        let first = self.folder.join("first.npz");
        output(self.command("run", name, cpus).args(["--take", "20", "-o"]).arg(&first))?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::<[f64; 2]>::new());
        for round in 1..=self.rounds {
            let [python, file] = crate::zoo::script(SCRIPT)?;
            let usage = measure(&mut self.command("run", name, cpus))?;
            let peer: [f64; 2] =
                parse(&output(cpus.command(python).arg(file).arg("time").arg(self.folder).arg(name))?)?;
            eprintln!(
                "{name} on {} thread(s), round {round}: regraft takes {:.3} s, TensorFlow {peer:.3?} s",
                cpus.threads, usage.seconds
            );
            ours.push(usage);
            theirs.push(peer);
        }
        let printed = String::from_utf8_lossy(&ours[0].stdout);
        let count = printed.split(' ').next().unwrap_or_default();
        output(script(SCRIPT, "check")?.arg(self.folder).arg(name).arg(first).arg(count))
            .context("regraft's result is wrong")?;
        Ok(Line::new(
            title,
            cpus,
            &ours,
            Some([0, 1].map(|form| median(theirs.iter().map(|round| round[form])))),
        ))
    }
}

impl Line {
    fn new(pipeline: &str, cpus: &Cpus, rounds: &[Usage], tensorflow: Option<[f64; 2]>) -> Line {
        let peak_bytes = rounds.iter().map(|round| round.peak_bytes).max().unwrap_or(0);
        let seconds = median(rounds.iter().map(|round| round.seconds));
        Line { pipeline: pipeline.into(), threads: cpus.threads, seconds, peak_bytes, tensorflow }
    }

    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| pipeline | cores | regraft | tf.data | tuned tf.data | speed | peak memory |")?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|")?;
        for Line { pipeline, threads, seconds, peak_bytes, tensorflow } in lines {
            write!(f, "| {pipeline} | {threads} | {seconds:.2} s |")?;
            match tensorflow {
                Some([plain, tuned]) => {
                    write!(f, " {plain:.2} s | {tuned:.2} s | {:.1} |", plain.min(*tuned) / seconds)?
                }
                None => f.write_str(" | | |")?,
            }
            writeln!(f, " {:.0} MB |", *peak_bytes as f64 / 1e6)?;
        }
        f.write_str(
            "\nregraft's time is its whole process, with a warm kernel cache. TensorFlow's is one epoch within `reduce`,\n\
             after a warm-up; tuned, it has parallel calls and a prefetch. The speed is against the faster of the two.\n",
        )
    }
}
