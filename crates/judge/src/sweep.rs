//! Takes every recorded test through `--target`, and runs the result on the real release.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use regraft::pass::{Registry, Summary};
use regraft::{Optimizer, Recipe};
use regraft_legalize::Target;
use regraft_testkit::recorded::Case;

use crate::tensorflow::TensorFlow;
use crate::trial::{Fault, Known, Selection, Trial};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The releases to go to.
    #[arg(long, value_delimiter = ',', default_value = "1.3,1.15")]
    targets: Vec<Target>,
    /// How much the graphs say about their inputs.
    #[arg(long, value_delimiter = ',', default_value = "sizes,no-values,ranks,nothing")]
    known: Vec<Known>,
    #[command(flatten)]
    selection: Selection,
    /// List the refusals and the failures that were foretold too.
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// It gives the same values as it is, and after `--target`.
    Same,
    /// It gives the same values only after `--target`.
    Mended,
    Refused,
    /// A notice said that it might fail or differ, and it did.
    Foretold,
    /// Its shapes were open, and it failed aloud on an empty tensor, or as 2.21 does on the CPU.
    Hidden,
    /// It is among the exceptions, with its reason.
    Listed,
    Wrong,
}

const COLUMNS: [(Verdict, &str); 7] = [
    (Verdict::Same, "ran already"),
    (Verdict::Mended, "mended"),
    (Verdict::Refused, "refused"),
    (Verdict::Foretold, "failed after a notice"),
    (Verdict::Hidden, "failed on open shapes"),
    (Verdict::Listed, "listed exceptions"),
    (Verdict::Wrong, "wrong"),
];

type Counts = BTreeMap<(Known, Verdict), usize>;

pub(crate) fn run(args: &Args) -> Result<()> {
    let cases = args.selection.cases();
    let mut trials = Vec::new();
    for &known in &args.known {
        trials.extend(cases.iter().filter_map(|case| Some((known, Trial::of(case, known)?, Some(case)))));
    }
    if args.known.contains(&Known::Sizes) {
        trials
            .extend(args.selection.graphs_with_state()?.into_iter().map(|trial| (Known::Sizes, trial, None)));
    }
    if args.known.contains(&Known::Sizes) && args.selection.takes("retired", "") {
        trials.extend(
            crate::retired::trials()?
                .into_iter()
                .chain(crate::probes::convolutions()?)
                .map(|trial| (Known::Sizes, trial, None)),
        );
    }
    ensure!(!trials.is_empty(), "no recorded test is selected");
    let counts = crate::for_each(&args.targets, |target| sweep(target, &trials, args.verbose))?;

    let titles = COLUMNS.map(|(_, title)| title).join(" | ");
    println!("| target | known | graphs | {titles} |\n|---|---|--:|{}", "--:|".repeat(COLUMNS.len()));
    let mut wrong = 0;
    for (target, counts) in args.targets.iter().zip(counts) {
        for &known in &args.known {
            let count = |verdict| counts.get(&(known, verdict)).copied().unwrap_or(0);
            let row = COLUMNS.map(|(verdict, _)| count(verdict));
            let (all, cells) = (row.iter().sum::<usize>(), row.map(|cell| cell.to_string()).join(" | "));
            println!("| `{target}` | {} | {all} | {cells} |", crate::name_of(&known));
            wrong += count(Verdict::Wrong);
        }
    }
    ensure!(wrong == 0, "{wrong} graphs went wrong");
    Ok(())
}

fn sweep(target: Target, trials: &[(Known, Trial, Option<&Case>)], is_verbose: bool) -> Result<Counts> {
    let recipe = Recipe::default().with_target(target.to_string());
    let (optimizer, mut release) = (Optimizer::new(&recipe, Registry::linked()?)?, TensorFlow::new(target)?);
    let (mut counts, mut today) = (Counts::new(), TensorFlow::today()?);
    for (known, trial, case) in trials {
        let (mut verdict, mut why) = judge(trial, &optimizer, &mut release, &mut today)?;
        if verdict == Verdict::Wrong && !trial.loads(&mut today)? {
            // No model holds that graph, so the test is taken in the form in which it was recorded.
            let Some(trial) = case.and_then(|case| Trial::of(case, Known::AsRecorded)) else { continue };
            (verdict, why) = judge(&trial, &optimizer, &mut release, &mut today)?;
        }
        if verdict == Verdict::Wrong
            && include_str!("../exceptions.txt").lines().any(|line| line == trial.name)
        {
            verdict = Verdict::Listed;
        }
        if verdict == Verdict::Wrong || is_verbose && verdict > Verdict::Mended {
            println!("{verdict:?} on {target}, knowing {}: {}: {why}", crate::name_of(known), trial.name);
        }
        *counts.entry((*known, verdict)).or_default() += 1;
    }
    Ok(counts)
}

fn judge(
    trial: &Trial,
    optimizer: &Optimizer,
    release: &mut TensorFlow,
    today: &mut TensorFlow,
) -> Result<(Verdict, String)> {
    let mut fault_of = |module| anyhow::Ok(trial.fault(&release.run(module, &trial.inputs, 1)?));
    let (before, mut summary) = (fault_of(&trial.module)?, Summary::default());
    let legal = match optimizer.run(trial.module.clone(), &mut [&mut summary]) {
        Ok(legal) => legal,
        Err(error) => {
            let why = crate::one_line(&error.to_string());
            return Ok(match before {
                _ if error.code() / 100 != 2 => (Verdict::Wrong, why),
                None => (Verdict::Wrong, format!("it runs as it is, but: {why}")),
                Some(_) => (Verdict::Refused, why),
            });
        }
    };
    Ok(match (before, fault_of(&legal)?) {
        (None, None) => (Verdict::Same, String::new()),
        (Some(_), None) => (Verdict::Mended, String::new()),
        // A kernel that reads stray memory may be right by chance.
        (_, Some(fault)) if foretell(&summary.notices, &fault) => (Verdict::Foretold, fault.to_string()),
        (Some(_), Some(fault @ (Fault::Rejects(_) | Fault::Aborts))) if trial.hides_a_limit(today)? => {
            (Verdict::Hidden, fault.to_string())
        }
        (None, Some(fault)) => (Verdict::Wrong, format!("it ran before, but {fault}")),
        (_, Some(fault)) => (Verdict::Wrong, fault.to_string()),
    })
}

/// Whether a notice names this kind of failure.
pub(crate) fn foretell(notices: &[String], fault: &Fault) -> bool {
    let words: &[&str] = match fault {
        // A kernel that strays from its memory aborts only at times.
        Fault::Differs(_) => &["gives other results", "would wrap", "aborts"],
        Fault::Rejects(_) | Fault::Aborts => &["rejects", "aborts", "gives other results"],
    };
    notices.iter().any(|notice| words.iter().any(|word| notice.contains(word)))
}
