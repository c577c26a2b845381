//! Runs random graphs before and after a pipeline, on the real TensorFlow and in the interpreter.

mod court;
mod tally;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use regraft::Recipe;
use regraft_legalize::Target;
use regraft_testkit::random::Sample;

use self::court::{Court, Verdict};
use self::tally::Tally;

/// Shrinking is slow, and further failures are mostly of the same kinds.
const MOST_SHRUNK: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many graphs to compare. Those that TensorFlow rejects, or that give no values, do not count.
    #[arg(long, default_value_t = 300)]
    count: usize,
    /// The number of the first graph. The others follow it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A pipeline's name or file, in place of `default`.
    #[arg(long)]
    pipeline: Option<String>,
    /// Passes, as `regraft opt` takes them.
    #[arg(long)]
    passes: Option<String>,
    /// The release to legalize for, and to run the results on.
    #[arg(long)]
    target: Option<Target>,
    /// How many graphs to try at a time; by default, one for each core.
    #[arg(long, short)]
    jobs: Option<usize>,
    /// List the graphs that do not count, and why.
    #[arg(long, short)]
    verbose: bool,
}

impl Args {
    fn is_default(&self) -> bool {
        self.pipeline.is_none() && self.passes.is_none() && self.target.is_none()
    }

    fn recipe(&self) -> Recipe {
        let mut recipe = Recipe::default();
        (recipe.pipeline, recipe.passes) = (self.pipeline.clone(), self.passes.clone());
        recipe.target = self.target.map(|target| target.to_string());
        recipe
    }

    /// The comments that make a fixture of a graph.
    fn directives(&self) -> String {
        let run = match (&self.pipeline, &self.passes) {
            (Some(pipeline), Some(passes)) => format!("run: {pipeline},{passes}"),
            (None, Some(passes)) => format!("run: {passes}"),
            (pipeline, None) => format!("pipeline: {}", pipeline.as_deref().unwrap_or("default")),
        };
        let target = self.target.map(|target| format!("// target: {target}\n")).unwrap_or_default();
        format!("// {run}\n{target}")
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (tally, seeds) = (Mutex::new(Tally::new(args.count)), AtomicU64::new(args.seed));
    let jobs = args.jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(|| work(args, &seeds, &tally))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })?;
    let tally = tally.into_inner().expect("no thread panics");
    println!("seeds {} to {}\n{tally}", args.seed, seeds.into_inner().saturating_sub(1));
    ensure!(tally.wrong == 0, "{} graphs went wrong", tally.wrong);
    tally.require_evidence(args.is_default())
}

fn work(args: &Args, seeds: &AtomicU64, tally: &Mutex<Tally>) -> Result<()> {
    let (mut court, tally) = (Court::new(args)?, || tally.lock().expect("no thread panics"));
    while tally().begin() {
        let seed = seeds.fetch_add(1, Ordering::Relaxed);
        let sample = Sample::new(seed);
        let hearing = court.hear(&sample)?;
        let wrong = tally().add(&sample, &hearing);
        match hearing.verdict {
            Verdict::Wrong(charge, why) if wrong > MOST_SHRUNK => println!("// seed {seed}: {charge}: {why}"),
            Verdict::Wrong(charge, mut why) => {
                let smallest =
                    sample.shrink(|smaller| match court.hear(smaller).map(|hearing| hearing.verdict) {
                        Ok(Verdict::Wrong(same, how)) if same == charge => {
                            why = how;
                            true
                        }
                        _ => false,
                    });
                println!("// seed {seed}: {charge}: {why}\n{}{smallest}", args.directives());
            }
            Verdict::Dismissed(reason, why) if args.verbose => println!("// seed {seed}, {reason}: {why}"),
            Verdict::Dismissed(..) | Verdict::Same => {}
        }
    }
    Ok(())
}
