//! The record of a pipeline's run that `--report` writes.

use std::collections::BTreeMap;

use regraft_ir::{Accuracy, Module, Name, Result};
use regraft_pass::{Observer, Skips, Stats, Step};
use serde_json::{Value, json};

use crate::{Loss, Verdict};

/// Rises when a field goes or changes its meaning, and not when one is added.
const VERSION: u32 = 1;

/// Watches a run, for [`Report::finish`] to describe.
pub(super) struct Report {
    before: Value,
    passes: Vec<Value>,
    notices: Vec<Value>,
}

impl Report {
    pub(super) fn new(original: &Module) -> Report {
        Report { before: census(original), passes: Vec::new(), notices: Vec::new() }
    }

    pub(super) fn finish(
        self,
        result: &Module,
        skips: &Skips,
        verdict: Option<&Verdict>,
        loss: Option<&Loss>,
    ) -> Value {
        let skips = skips.iter().map(|skip| {
            json!({ "pass": skip.pass, "function": skip.function.as_deref(), "node": *skip.node, "reason": skip.reason })
        });
        let origins = result.graphs().flat_map(|(function, graph)| {
            graph.nodes().filter_map(move |(id, node)| {
                let from: Vec<_> = graph.origins(id).into_iter().map(Name::as_str).collect();
                (from != [node.name.as_str()]).then(
                    || json!({ "function": function.map(Name::as_str), "node": *node.name, "from": from }),
                )
            })
        });
        json!({
            "version": VERSION,
            "before": self.before,
            "after": census(result),
            "passes": self.passes,
            "notices": self.notices,
            "skips": Vec::from_iter(skips),
            "origins": Vec::from_iter(origins),
            "verification": verdict,
            "loss": loss,
        })
    }
}

impl Observer for Report {
    fn after_pass(&mut self, step: &Step, _: &Module, stats: &Stats) -> Result<()> {
        let accuracy = match stats.accuracy {
            Accuracy::Exact => "exact",
            Accuracy::Rounding => "rounding",
            Accuracy::Lossy => "lossy",
        };
        self.passes.push(json!({
            "pass": step.name(),
            "changes": stats.changes,
            "growth": stats.growth,
            "accuracy": accuracy,
            "milliseconds": stats.time.as_secs_f64() * 1e3,
        }));
        Ok(())
    }

    fn notice(&mut self, pass: &str, message: &str) {
        let notice = json!({ "pass": pass, "message": message });
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

fn census(module: &Module) -> Value {
    let mut ops = BTreeMap::<&str, usize>::new();
    for (_, node) in module.graphs().flat_map(|(_, graph)| graph.nodes()) {
        *ops.entry(&node.op).or_default() += 1;
    }
    json!({ "nodes": ops.values().sum::<usize>(), "functions": module.functions.len(), "ops": ops })
}
