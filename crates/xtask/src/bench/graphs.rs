//! Times the optimizer on a GraphDef, file to file, beside Grappler.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::report::median;
use super::usage::{measure, output, script};
use crate::zoo::{Model, Variant};

const SCRIPT: &str = "bench_graphs.py";

/// Times are the median of the rounds, and memory is their highest.
#[derive(Serialize)]
pub(super) struct Line {
    graph: String,
    file_bytes: u64,
    seconds: f64,
    peak_bytes: u64,
    nodes: usize,
    grappler: Option<Peer>,
}

#[derive(Deserialize, Serialize)]
struct Peer {
    seconds: f64,
    version: String,
    nodes: usize,
}

struct Job {
    title: &'static str,
    path: PathBuf,
    output: &'static str,
    pipeline: &'static str,
    /// TensorFlow would take minutes over the largest graph.
    with_tensorflow: bool,
}

pub(super) fn run(regraft: &Path, rounds: u16, scratch: &Path) -> Result<Vec<Line>> {
    let chain = |title, nodes: usize| {
        let path = crate::envs::cache("regraft-zoo")?.join(format!("chain-{nodes}.pb"));
        if !path.exists() {
            let partial = scratch.join("chain.pb");
            output(script(SCRIPT, "make")?.arg(nodes.to_string()).arg(&partial))?;
            fs::rename(partial, &path)?;
        }
        anyhow::Ok(Job { title, path, output: "y", pipeline: "default", with_tensorflow: nodes <= 100_000 })
    };
    let resnet = Job {
        title: "resnet50 with `--pipeline inference`",
        path: Model::Resnet50.folder(Variant::Batch1)?.join("frozen.pb"),
        output: "Identity",
        pipeline: "inference",
        with_tensorflow: true,
    };
    let jobs = [chain("100,000 nodes", 100_000)?, chain("1,000,000 nodes", 1_000_000)?, resnet];
    jobs.iter().map(|job| job.run(regraft, rounds, &scratch.join("result.pb")).context(job.title)).collect()
}

impl Job {
    fn run(&self, regraft: &Path, rounds: u16, result: &Path) -> Result<Line> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::<Peer>::new());
        for round in 1..=rounds {
            let mut opt = Command::new(regraft);
            opt.arg("opt").arg(&self.path).arg("-o").arg(result);
            let usage =
                measure(opt.args(["--inputs", "x", "--outputs", self.output, "--pipeline", self.pipeline]))?;
            eprintln!("{}, round {round}: regraft takes {:.3} s", self.title, usage.seconds);
            ours.push(usage);
            if self.with_tensorflow {
                theirs.push(serde_json::from_slice(&output(
                    script(SCRIPT, "grappler")?.arg(&self.path).arg(self.output),
                )?)?);
            }
        }
        if self.with_tensorflow {
            output(script(SCRIPT, "compare")?.arg(&self.path).arg(result).arg(self.output))
                .context("regraft's result is wrong")?;
        }
        let seconds = (!theirs.is_empty()).then(|| median(theirs.iter().map(|peer| peer.seconds)));
        Ok(Line {
            graph: self.title.into(),
            file_bytes: self.path.metadata()?.len(),
            seconds: median(ours.iter().map(|usage| usage.seconds)),
            peak_bytes: ours.iter().map(|usage| usage.peak_bytes).max().unwrap_or(0),
            nodes: serde_json::from_slice(&output(script(SCRIPT, "count")?.arg(result))?)?,
            grappler: theirs.pop().zip(seconds).map(|(peer, seconds)| Peer { seconds, ..peer }),
        })
    }
}

impl Line {
    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| graph | regraft | nodes left | Grappler | nodes left | speed | peak memory | over the file's size |"
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|--:|")?;
        for Line { graph, file_bytes, seconds, peak_bytes, nodes, grappler } in lines {
            write!(f, "| {graph} | {seconds:.3} s | {nodes} |")?;
            match grappler {
                Some(peer) => write!(
                    f,
                    " {:.2} s ({}) | {} | {:.1} |",
                    peer.seconds,
                    peer.version,
                    peer.nodes,
                    peer.seconds / seconds
                )?,
                None => f.write_str(" | | |")?,
            }
            let peak = *peak_bytes as f64;
            writeln!(f, " {:.0} MB | {:.2} |", peak / 1e6, peak / *file_bytes as f64)?;
        }
        f.write_str("\nBoth go from file to file. regraft's time is its whole process; importing TensorFlow is not counted.\n")
    }
}
