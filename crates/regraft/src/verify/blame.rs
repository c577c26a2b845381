//! Traces a fault to the pass, the rewrite and the tensor where it begins.

use std::collections::BTreeSet;

use regraft_ir::{Change, Diagnostic, Graph, Interface, Module, Port, Result};
use regraft_pass::{Observer, Pipeline, Site, Stats, Step};

use super::Tolerance;
use super::judge::Judge;
use super::reference::{Draw, Fault, Reference};
use crate::{Difference, Gap, code, diff};

/// So many tensors after a rewrite are looked at, before the output is left to stand for them.
const MAX_TENSORS_TRIED: usize = 24;

/// So many of the nodes that a rewrite changed are shown.
const MAX_NODES_SHOWN: usize = 6;

/// A fault, and all that is needed to see it again.
pub(super) struct Search<'a> {
    pub(super) reference: &'a Reference<'a>,
    pub(super) draw: &'a Draw,
    pub(super) fault: &'a Fault,
    pub(super) judge: &'a Judge,
    pub(super) tolerance: Tolerance,
}

impl Search<'_> {
    /// Adds to `error` where the fault begins. `None` if no step of the pipeline shows it.
    pub(super) fn explain(
        &self,
        original: &Module,
        pipeline: &Pipeline,
        error: &Diagnostic,
    ) -> Result<Option<Diagnostic>> {
        let _span = tracing::debug_span!("find the culprit").entered();
        let mut watch = Watch { search: self, good: original.clone(), culprit: None };
        let outcome = pipeline.run(original.clone(), &mut [&mut watch]);
        let Some((step, rewrites)) = watch.culprit else { return outcome.map(|_| None) };

        let alone = pipeline.only(&step);
        let prefix = |limit: usize| {
            let mut roots = Roots::default();
            alone
                .run_limited(watch.good.clone(), Some(limit), &mut [&mut roots])
                .map(|module| (module, roots))
        };
        let (mut good, mut bad) = (0, rewrites.max(1));
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if self.shows(&prefix(middle)?.0)? { &mut bad } else { &mut good }) = middle;
        }
        let ((before, earlier), (after, roots)) = (prefix(good)?, prefix(bad)?);
        // Pruning, and edits of the module as a whole, have no root.
        let root = roots.last.filter(|_| roots.count > earlier.count).unwrap_or_default();
        let mut error =
            error.clone().note(format!("the culprit is pass {step}, in rewrite {bad} of {rewrites}{root}"));

        let changes = diff(&before, &after)?;
        let mut lines: Vec<_> = changes.iter().take(MAX_NODES_SHOWN).map(Difference::to_string).collect();
        lines.extend(
            (changes.len() > MAX_NODES_SHOWN)
                .then(|| format!("and {} more", changes.len() - MAX_NODES_SHOWN)),
        );
        for line in lines.iter().flat_map(|lines| lines.lines()) {
            error = error.note(format!("  {line}"));
        }
        if let Fault::Differs { output, gap, .. } = self.fault {
            let (tensor, gap) =
                self.first_tensor(&before, &after, &changes)?.unwrap_or((output.to_string(), gap.clone()));
            error = error.note(format!("the first tensor that differs is `{tensor}`: {gap}"));
        }
        Ok(Some(error.help(format!("leave `{}` out of the pipeline, or mend it", step.name()))))
    }

    /// Work that is half done may not run, which is not the fault of giving wrong values.
    fn shows(&self, module: &Module) -> Result<bool> {
        Ok(matches!(
            (self.fault, self.reference.fault(module, self.draw, self.judge, self.tolerance)?),
            (Fault::Differs { .. }, Some(Fault::Differs { .. })) | (Fault::Fails(_), Some(Fault::Fails(_)))
        ))
    }

    /// Of the tensors that both graphs have, from the changed nodes on, the first whose values differ.
    fn first_tensor(
        &self,
        before: &Module,
        after: &Module,
        changes: &[Difference],
    ) -> Result<Option<(String, Gap)>> {
        let in_main = changes.iter().filter(|change| change.function.is_none());
        let changed: BTreeSet<_> = in_main.filter_map(|change| change.node.as_deref()).collect();
        let is_library_changed = changes.iter().any(|change| change.function.is_some());
        let (graph, needed) = (&after.main, after.main.needed_by_call());
        let (mut is_reached, mut names) = (vec![false; graph.id_bound()], Vec::new());
        for id in graph.topological_order()?.into_iter().filter(|id| needed[id.index()]) {
            let node = &graph[id];
            is_reached[id.index()] = changed.contains(node.name.as_str())
                || is_library_changed && !after.callees(node).is_empty()
                || node.predecessors().any(|source| is_reached[source.index()]);
            let values = (0..node.results.len()).map(|port| id.result(port));
            let values = values.filter(|&value| {
                is_reached[id.index()] && graph.is_used(value) && !graph.ty(value).dtype.is_handle()
            });
            names.extend(
                values.map(|value| graph.value_name(value)).filter(|name| before.main.resolve(name).is_ok()),
            );
        }
        for name in names.into_iter().take(MAX_TENSORS_TRIED) {
            // One in a loop, or in a branch that is not taken, cannot be fetched.
            let (Ok(ours), Ok(theirs)) = (self.fetch(before, &name)?, self.fetch(after, &name)?) else {
                continue;
            };
            if let Some(gap) = ours.iter().zip(&theirs).find_map(|(a, b)| self.tolerance.gap(&a[0], &b[0])) {
                return Ok(Some((name, gap)));
            }
        }
        Ok(None)
    }

    /// One tensor's value in each call, as the first result. The outputs run too, for their effects on state.
    fn fetch(&self, module: &Module, tensor: &str) -> Result<Result<Vec<Vec<crate::Tensor>>>> {
        let mut interface: Interface = self.reference.request.bind(&module.main)?;
        interface.outputs.insert(0, Port { key: tensor.into(), value: module.main.resolve(tensor)? });
        self.reference.run(module, interface, self.draw, self.judge)
    }
}

/// Ends the run at the first step whose result shows the fault.
struct Watch<'a> {
    search: &'a Search<'a>,
    /// The module before that step.
    good: Module,
    culprit: Option<(Step, usize)>,
}

impl Observer for Watch<'_> {
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        if stats.changes == 0 {
            return Ok(());
        }
        if self.search.shows(module)? {
            self.culprit = Some((step.clone(), stats.rewrites));
            return Err(Diagnostic::new(code::RESULTS_DIFFER, "the culprit is found"));
        }
        self.good = module.clone();
        Ok(())
    }
}

/// Counts rewrites, and keeps where the last one was.
#[derive(Default)]
struct Roots {
    count: usize,
    last: Option<String>,
}

impl Observer for Roots {
    fn rewrote(&mut self, Site { function, node, .. }: Site<'_>, _: &Graph, _: &Change) {
        let function = function.map(|name| format!(" in function `{name}`")).unwrap_or_default();
        (self.count, self.last) = (self.count + 1, Some(format!(", at node `{node}`{function}")));
    }
}
