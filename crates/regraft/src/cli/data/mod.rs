mod run;
mod save;
mod show;

use std::path::{Path, PathBuf};

use regraft_data::{Elements, Epochs, Pipeline, RunOptions, Skipped, Stored};
use regraft_ir::{Diagnostic, Result};

use super::flags::Execution;
use crate::code;

/// Show, run and save tf.data pipelines and stored datasets.
///
/// PIPELINE is a saved pipeline (.rgd), a pipeline's GraphDef, or the folder of a dataset that tensorflow-datasets,
/// `Dataset.save` or `regraft data save` has written.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft data show steps.rgd
  regraft data run steps.rgd --take 100 -o first.npz
  regraft data save pipeline.pb -o steps.rgd
  regraft data save train=train.rgd test=test.rgd -o reviews --labels label=neg,pos
  regraft data run reviews --split test -o test.npz")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Show(show::Args),
    Run(run::Args),
    Save(save::Args),
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        match self.command {
            Command::Show(args) => args.run(),
            Command::Run(args) => args.run(),
            Command::Save(args) => args.run(),
        }
    }
}

/// Which elements of what a path holds.
#[derive(clap::Args)]
struct Choice {
    /// The split of a stored dataset [default: the only one, or train].
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// The folder that a pipeline's files are in now.
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

fn bad_flag(problem: impl Into<String>) -> Diagnostic {
    Diagnostic::new(code::BAD_DATA_FLAG, problem)
}

impl Choice {
    /// `None` unless the path is a folder.
    fn stored(&self, path: &Path) -> Result<Option<Stored>> {
        match (path.is_dir(), &self.split, &self.root) {
            (true, _, Some(_)) => {
                Err(bad_flag("`--root` is for a pipeline; a stored dataset holds its own files")
                    .in_file(path))
            }
            (true, ..) => Stored::open(path).map(Some),
            (false, Some(_), _) if path.exists() => {
                Err(bad_flag("`--split` is for a dataset's folder, and this is a file").in_file(path))
            }
            (false, ..) => Ok(None),
        }
    }

    fn pipeline(&self, path: &Path) -> Result<Pipeline> {
        match self.stored(path)? {
            Some(stored) => stored.pipeline(self.split.as_deref()),
            None => self.root.iter().try_fold(Pipeline::open(path)?, Pipeline::with_root),
        }
    }
}

/// How elements are read.
#[derive(clap::Args)]
struct Reading {
    /// Stop after this many elements of each epoch or split.
    #[arg(long, value_name = "N")]
    take: Option<usize>,
    /// Pass over damaged TFRecords, and count them.
    #[arg(long)]
    skip_damaged: bool,
    #[command(flatten)]
    execution: Execution,
}

impl Reading {
    fn start(&self, pipeline: &Pipeline) -> Result<Epochs> {
        let mut options = RunOptions::default();
        (options.execution, options.skip_damaged) = (self.execution.options()?, self.skip_damaged);
        let epochs = pipeline.start(&options)?;
        match self.take.is_none() && epochs.pipeline().cardinality().is_endless() {
            true => Err(pipeline.module().locate(
                Diagnostic::new(code::ENDLESS, "the pipeline never ends")
                    .help("say how many elements with `--take`"),
            )),
            false => Ok(epochs),
        }
    }

    fn limit(&self) -> usize {
        self.take.unwrap_or(usize::MAX)
    }
}

/// `, 2 damaged record(s) skipped (310 B)`, if there were any.
fn damage(elements: &Elements) -> String {
    match elements.skipped() {
        Skipped { records: 0, .. } => String::new(),
        Skipped { records, bytes, .. } => {
            format!(", {records} damaged record(s) skipped ({})", super::show::bytes(bytes))
        }
    }
}
