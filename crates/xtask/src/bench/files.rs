//! Times work on files rather than calls, with its peak memory. TensorFlow checks each result.

use std::fmt;
use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::report::median;
use super::usage::{Usage, measure, output, script};
use crate::zoo::{Model, Variant};

const SCRIPT: &str = "bench_files.py";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Task {
    /// Freeze a SavedModel, beside TensorFlow.
    Freeze,
    /// The same with the whole `inference` pipeline, which also folds batch norms. TensorFlow only freezes.
    Inference,
    /// Copy a large checkpoint with a key renamed.
    Copy,
}

#[derive(clap::Args)]
#[group(id = "files")]
pub(super) struct Args {
    /// The model that `freeze` and `inference` take.
    #[arg(long, default_value = "resnet50", value_name = "MODEL")]
    freeze_model: Model,
    /// The size of the checkpoint that `copy` takes. Twice as much disk is needed.
    #[arg(long, default_value_t = 3072, value_name = "MIB")]
    checkpoint_mib: u32,
}

/// Times are the median of the rounds, and memory is their highest.
#[derive(Serialize)]
pub(super) struct Line {
    task: String,
    seconds: f64,
    peak_bytes: u64,
    weight_bytes: u64,
    tensorflow: Option<Peer>,
}

#[derive(Deserialize, Serialize)]
struct Peer {
    seconds: f64,
    version: String,
}

impl Task {
    pub(super) fn run(self, args: &Args, regraft: &Path, rounds: u16, scratch: &Path) -> Result<Line> {
        let freeze = |flags| freeze(args.freeze_model, flags, regraft, rounds, scratch).context("freezing");
        match self {
            Task::Freeze => freeze(["--passes", "dce,inline-calls,freeze,dce"]),
            Task::Inference => freeze(["--pipeline", "inference"]),
            Task::Copy => copy(args.checkpoint_mib, regraft, rounds, scratch).context("copying"),
        }
    }
}

fn freeze(model: Model, flags: [&str; 2], regraft: &Path, rounds: u16, scratch: &Path) -> Result<Line> {
    let (folder, frozen) = (model.folder(Variant::Batch1)?, scratch.join("frozen.pb"));
    let saved_model = folder.join("saved_model");
    let (mut ours, mut theirs) = (Vec::new(), Vec::<Peer>::new());
    for round in 1..=rounds {
        let mut opt = Command::new(regraft);
        let usage = measure(opt.arg("opt").arg(&saved_model).args(flags).arg("-o").arg(&frozen))?;
        let peer: Peer = serde_json::from_slice(&output(script(SCRIPT, "freeze")?.arg(&folder))?)?;
        eprintln!(
            "freeze, round {round}: regraft takes {:.3} s, TensorFlow {:.3} s",
            usage.seconds, peer.seconds
        );
        ours.push(usage);
        theirs.push(peer);
    }
    output(script(SCRIPT, "check-frozen")?.arg(&folder).arg(&frozen)).context("regraft's result is wrong")?;
    let seconds = median(theirs.iter().map(|peer| peer.seconds));
    let task = format!("freeze the {} SavedModel with `{}`", crate::name_of(&model), flags.join(" "));
    let line = Line::new(task, &ours, folder_bytes(&saved_model.join("variables"))?);
    Ok(Line { tensorflow: theirs.pop().map(|peer| Peer { seconds, ..peer }), ..line })
}

fn copy(mib: u32, regraft: &Path, rounds: u16, scratch: &Path) -> Result<Line> {
    let (original, copy) = (scratch.join("original"), scratch.join("copy"));
    output(script(SCRIPT, "make-checkpoint")?.arg(&original).arg(mib.to_string()))?;
    let (weight_bytes, mut ours) = (folder_bytes(scratch)?, Vec::new());
    for round in 1..=rounds {
        if round > 1 {
            fs::remove_file(copy.with_extension("data-00000-of-00001"))?;
        }
        let mut command = Command::new(regraft);
        command.args(["ckpt", "copy", "--rename", "embedding=words"]).arg(&original).arg("-o").arg(&copy);
        let usage = measure(&mut command)?;
        eprintln!("copy, round {round}: regraft takes {:.3} s", usage.seconds);
        ours.push(usage);
    }
    let mut check = script(SCRIPT, "check-checkpoint")?;
    output(check.arg(&copy).arg(mib.to_string()).arg("words")).context("regraft's result is wrong")?;
    Ok(Line::new(format!("copy a checkpoint of {mib} MiB, renaming a key"), &ours, weight_bytes))
}

fn folder_bytes(folder: &Path) -> io::Result<u64> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len())).sum()
}

impl Line {
    fn new(task: String, rounds: &[Usage], weight_bytes: u64) -> Line {
        let peak_bytes = rounds.iter().map(|round| round.peak_bytes).max().unwrap_or(0);
        let seconds = median(rounds.iter().map(|round| round.seconds));
        Line { task, seconds, peak_bytes, weight_bytes, tensorflow: None }
    }

    pub(super) fn write_table(lines: &[Line], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| task | regraft | TensorFlow | speed | peak memory | over the weights' size |")?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|")?;
        for Line { task, seconds, peak_bytes, weight_bytes, tensorflow } in lines {
            write!(f, "| {task} | {seconds:.2} s |")?;
            match tensorflow {
                Some(peer) => {
                    write!(f, " {:.2} s ({}) | {:.1} |", peer.seconds, peer.version, peer.seconds / seconds)?
                }
                None => f.write_str(" | |")?,
            }
            let peak = *peak_bytes as f64;
            writeln!(f, " {:.0} MB | {:.3} |", peak / 1e6, peak / *weight_bytes as f64)?;
        }
        f.write_str(
            "\nregraft's time is its whole process, with the result written. TensorFlow's is `tf.saved_model.load` and\n\
             `convert_variables_to_constants_v2`; importing TensorFlow and writing the result are not counted.\n\
             Peak memory is regraft's resident set, mapped pages included. TensorFlow has checked each result.\n",
        )
    }
}
