//! What the graphs were made of and what the passes did with them, so that an idle run cannot pass for a clean one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};
use regraft_testkit::random::{Precision, Sample};

use super::court::{Hearing, Verdict};

/// In a run of this many graphs, every pass must find work.
const ENOUGH_FOR_EVERY_PASS: usize = 200;

/// These check, or undo what no pass should do, so they may well change nothing.
const MAY_IDLE: [&str; 2] = ["check-target", "hold-target"];

#[derive(Default)]
pub(super) struct Tally {
    wanted: usize,
    /// The graphs that count, or are being heard.
    begun: usize,
    same: usize,
    pub(super) wrong: usize,
    dismissed: BTreeMap<&'static str, usize>,
    nodes: usize,
    /// The graphs in which no rewrite declared rounding.
    exact: usize,
    outputs: usize,
    rounded_outputs: usize,
    /// How many graphs each pass changed.
    passes: BTreeMap<String, usize>,
    /// How many graphs had each op.
    ops: BTreeMap<String, usize>,
}

impl Tally {
    pub(super) fn new(wanted: usize) -> Tally {
        Tally { wanted, ..Tally::default() }
    }

    /// Whether another graph is needed, and worth trying.
    pub(super) fn begin(&mut self) -> bool {
        let goes_on =
            self.begun < self.wanted && self.dismissed.values().sum::<usize>() <= 3 * self.wanted + 20;
        self.begun += usize::from(goes_on);
        goes_on
    }

    /// Returns how many graphs have gone wrong.
    pub(super) fn add(&mut self, sample: &Sample, hearing: &Hearing) -> usize {
        match hearing.verdict {
            Verdict::Dismissed(reason, _) => {
                self.begun -= 1;
                *self.dismissed.entry(reason).or_default() += 1;
                return self.wrong;
            }
            Verdict::Same => self.same += 1,
            Verdict::Wrong(..) => self.wrong += 1,
        }
        self.nodes += sample.size();
        self.exact += usize::from(hearing.is_exact());
        self.outputs += sample.outputs().len();
        self.rounded_outputs += sample.outputs().iter().filter(|(_, one)| *one > Precision::Signless).count();
        for (pass, stats) in &hearing.summary.passes {
            *self.passes.entry(pass.clone()).or_default() += usize::from(stats.changes > 0);
        }
        let graphs = hearing.original.iter().flat_map(|module| module.graphs());
        let ops: BTreeSet<_> =
            graphs.flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node.op.as_str()).collect();
        ops.into_iter().for_each(|op| *self.ops.entry(op.into()).or_default() += 1);
        self.wrong
    }

    /// `every_pass` is for the default pipeline, which the graphs are made to give work.
    pub(super) fn require_evidence(&self, every_pass: bool) -> Result<()> {
        ensure!(
            self.same == self.wanted,
            "only {} graphs could be compared; `--verbose` says why",
            self.same
        );
        if self.wanted >= ENOUGH_FOR_EVERY_PASS {
            let is_idle =
                |(pass, changed): &(&String, &usize)| **changed == 0 && !MAY_IDLE.contains(&pass.as_str());
            let idle: Vec<_> = self.passes.iter().filter(is_idle).map(|(pass, _)| pass.as_str()).collect();
            let has_work =
                if every_pass { idle.is_empty() } else { self.passes.values().any(|&changed| changed > 0) };
            ensure!(has_work, "no graph gave work to {}; add a step to the generator", idle.join(", "));
        }
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn listed(counts: &BTreeMap<impl fmt::Display, usize>) -> String {
            counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
        }
        writeln!(f, "graphs with each of {} ops: {}", self.ops.len(), listed(&self.ops))?;
        writeln!(f, "graphs that each pass changed: {}", listed(&self.passes))?;
        writeln!(f, "not counted: {}", listed(&self.dismissed))?;
        let Tally { same, wrong, nodes, exact, outputs, rounded_outputs, .. } = self;
        writeln!(f, "{nodes} nodes; {outputs} outputs, of which {rounded_outputs} depend on rounding")?;
        write!(
            f,
            "{same} graphs are the same and {wrong} are wrong; in {exact}, no rewrite declared rounding"
        )
    }
}
