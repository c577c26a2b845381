//! Hooks around passes and single rewrites, and the observers that come with them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use regraft_ir::{Accuracy, Change, Diagnostic, Graph, Module, Name, Result};

use crate::Step;

/// Watches a pipeline run. An error from a hook ends the run.
#[allow(unused_variables)]
pub trait Observer {
    /// A pass is about to run.
    fn before_pass(&mut self, step: &Step, module: &Module) -> Result<()> {
        Ok(())
    }

    /// A pass has run.
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        Ok(())
    }

    /// A pass has refused the module.
    fn pass_failed(&mut self, step: &Step, error: &Diagnostic) {}

    /// One rewrite has been applied to `graph`.
    fn rewrote(&mut self, site: Site<'_>, graph: &Graph, change: &Change) {}

    /// A rewrite has declined a node. It may try the node again.
    fn skipped(&mut self, site: Site<'_>, reason: &str) {}

    /// A pass has something to tell the user.
    fn notice(&mut self, pass: &str, message: &str) {}
}

/// A run's observers, without the lifetimes of the caller's list.
pub(crate) trait Observers {
    fn each(&self, visit: &mut dyn FnMut(&mut dyn Observer));

    fn try_each(&self, visit: &dyn Fn(&mut dyn Observer) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        self.each(&mut |observer| result = result.clone().and_then(|()| visit(observer)));
        result
    }
}

impl Observers for RefCell<&mut [&mut dyn Observer]> {
    fn each(&self, visit: &mut dyn FnMut(&mut dyn Observer)) {
        self.borrow_mut().iter_mut().for_each(|observer| visit(&mut **observer));
    }
}

/// Where a rewrite was tried.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    /// The name of the pass.
    pub pass: &'a str,
    /// The function whose body holds the node, unless the main graph does.
    pub function: Option<&'a Name>,
    /// The name of the rewrite's root.
    pub node: &'a Name,
}

/// What a pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Rewrites, pruned nodes and edits of the module as a whole. With none, the module is as it was.
    pub changes: usize,
    /// The changes as a rewrite limit counts them: nodes that are pruned together count as one.
    pub rewrites: usize,
    /// By how many nodes the module grew, functions included.
    pub growth: isize,
    /// The least accurate of its rewrites.
    pub accuracy: Accuracy,
    /// How long it took.
    pub time: Duration,
}

/// Collects what each pass changed, how long it took and what it had to say. It displays as a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// Each pass with the total of its runs, in the order of their first runs.
    pub passes: Vec<(String, Stats)>,
    /// What the passes had to tell the user, in order, without repeats.
    pub notices: Vec<String>,
}

impl Observer for Summary {
    fn after_pass(&mut self, step: &Step, _: &Module, stats: &Stats) -> Result<()> {
        match self.passes.iter_mut().find(|(name, _)| name == step.name()) {
            None => self.passes.push((step.name().into(), *stats)),
            Some((_, total)) => {
                total.changes += stats.changes;
                total.rewrites += stats.rewrites;
                total.growth += stats.growth;
                total.accuracy = total.accuracy.max(stats.accuracy);
                total.time += stats.time;
            }
        }
        Ok(())
    }

    fn notice(&mut self, _: &str, message: &str) {
        if !self.notices.iter().any(|earlier| earlier == message) {
            self.notices.push(message.into());
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.passes.iter().map(|(name, _)| name.len()).fold("pass".len(), usize::max);
        write!(f, "{:width$} {:>8} {:>8} {:>10}", "pass", "changes", "nodes", "time")?;
        for (name, Stats { changes, growth, accuracy, time, .. }) in &self.passes {
            let remark = match accuracy {
                Accuracy::Exact => "",
                Accuracy::Rounding => "  rounds differently",
                Accuracy::Lossy => "  lossy",
            };
            let milliseconds = time.as_secs_f64() * 1e3;
            write!(f, "\n{name:width$} {changes:>8} {growth:>+8} {milliseconds:>7.1} ms{remark}")?;
        }
        Ok(())
    }
}

/// Why a pass left a node as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    /// The name of the pass.
    pub pass: String,
    /// The function whose body holds the node, unless the main graph does.
    pub function: Option<Name>,
    /// The node's name.
    pub node: Name,
    /// The last reason that the pass gave.
    pub reason: String,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Skip { pass, function, node, reason } = self;
        let place = function.as_ref().map(|name| format!(" in `{name}`")).unwrap_or_default();
        write!(f, "{pass} skipped `{node}`{place}: {reason}")
    }
}

/// Collects the nodes that a pass declined and did not go on to rewrite.
#[derive(Clone, Debug, Default)]
pub struct Skips(BTreeMap<(Option<Name>, Name, Name), String>);

impl Skips {
    /// The skips, sorted by function, node and pass.
    pub fn iter(&self) -> impl Iterator<Item = Skip> {
        self.0.iter().map(|((function, node, pass), reason)| Skip {
            pass: pass.to_string(),
            function: function.clone(),
            node: node.clone(),
            reason: reason.clone(),
        })
    }
}

impl Observer for Skips {
    fn rewrote(&mut self, site: Site<'_>, _: &Graph, _: &Change) {
        self.0.remove(&(site.function.cloned(), site.node.clone(), site.pass.into()));
    }

    fn skipped(&mut self, site: Site<'_>, reason: &str) {
        self.0.insert((site.function.cloned(), site.node.clone(), site.pass.into()), reason.into());
    }
}

/// Checks the module after each pass that changes it, and names the pass that broke it.
/// The check is a function such as the IR's verifier, or one that compares results.
pub struct Verifier<F>(pub F);

impl<F: FnMut(&Module) -> Result<()>> Observer for Verifier<F> {
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        if stats.changes == 0 {
            return Ok(());
        }
        (self.0)(module).map_err(|error| {
            error
                .note(format!("found after pass {step}"))
                .help("this is a bug in the pass; leave the pass out of the pipeline, and report it")
        })
    }
}
