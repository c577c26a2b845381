//! Legalizes a copy of a module, and tells what is left and why.

use std::collections::VecDeque;

use regraft_ir::{Diagnostic, Module, Name, NodeId, Result, Rewriter};
use regraft_legalize::{Blocker, Cause, Target, blockers};
use regraft_ops::TensorFlow;
use regraft_pass::prelude::{FxHashMap, FxHashSet};
use regraft_pass::{Observer, Pipeline, Skips, Step, Summary};

use super::provenance::{Provenance, scopes, unmarked};

/// The op of a node that made a pass refuse the whole module. Without it, the pass can get to the others.
const SET_ASIDE: &str = "RegraftSetAside";

/// After this many refusals, nothing is called fixable.
const MAX_SET_ASIDE: usize = 32;

/// One run of legalization.
pub(super) struct Run {
    /// The module as the last pass to start found it.
    last: Module,
    /// The refusal of a pass other than the final check.
    refusal: Option<Diagnostic>,
    left: Vec<Blocker>,
    skips: Skips,
    notices: Vec<String>,
}

/// Keeps each pass's input, since a run that fails gives nothing back.
#[derive(Default)]
struct LastInput {
    module: Module,
    is_final: bool,
}

impl Observer for LastInput {
    fn before_pass(&mut self, step: &Step, module: &Module) -> Result<()> {
        *self = LastInput { module: module.clone(), is_final: step.name() == "check-target" };
        Ok(())
    }
}

pub(super) fn legalize(module: Module, pipeline: &Pipeline, target: Target) -> Run {
    let (mut input, mut skips, mut summary) = (LastInput::default(), Skips::default(), Summary::default());
    let error = pipeline.run(module, &mut [&mut input, &mut skips, &mut summary]).err();
    let mut left = Vec::new();
    if error.is_some() {
        // Types that do not fit are what the pass itself has refused.
        _ = regraft_ops::infer_types(&mut input.module);
        left = blockers(&input.module, target);
    }
    let refusal = error.filter(|_| !input.is_final || left.is_empty());
    Run { last: input.module, refusal, left, skips, notices: summary.notices }
}

impl Run {
    pub(super) fn leaves_only_custom_ops(&self) -> bool {
        self.refusal.is_none() && self.left.iter().all(|blocker| matches!(blocker.cause, Cause::CustomOp(_)))
    }

    /// The blocked node that a refusal is about: the one that it names, or the nearest that uses that.
    fn culprit(&self, refusal: &Diagnostic) -> Option<(Option<Name>, NodeId)> {
        let (function, graph) =
            self.last.graphs().find(|(name, _)| name.map(Name::as_str) == refusal.function())?;
        let here = self.left.iter().filter(|blocker| blocker.function.as_ref() == function);
        let blocked: FxHashSet<_> = here.filter_map(|blocker| Some(blocker.node.as_ref()?.0)).collect();
        let named = scopes(refusal.node()?).find_map(|name| graph.find(name))?;
        let (mut pending, mut seen) = (VecDeque::from([named]), FxHashSet::default());
        while let Some(id) = pending.pop_front() {
            if blocked.contains(&id) {
                return Some((function.cloned(), id));
            }
            pending.extend(graph.uses(id).iter().map(|edge| edge.user).filter(|&user| seen.insert(user)));
        }
        None
    }
}

/// What legalization does not remove, with the reasons.
#[derive(Default)]
pub(super) struct Trial {
    /// By position among the original blockers.
    pub(super) unfixed: FxHashMap<usize, String>,
    /// Those that no original blocker accounts for.
    pub(super) strays: Vec<(Blocker, String)>,
    pub(super) notices: Vec<String>,
}

impl Trial {
    pub(super) fn run(
        mut module: Module,
        pipeline: &Pipeline,
        target: Target,
        from: &Provenance<'_>,
    ) -> Trial {
        let mut trial = Trial::default();
        for round in 0.. {
            let mut run = legalize(module, pipeline, target);
            run.left.retain(|blocker| blocker.cause != Cause::CustomOp(SET_ASIDE.into()));
            let Some(refusal) = &run.refusal else {
                trial.finish(run, from);
                break;
            };
            let culprit = run.culprit(refusal).filter(|_| round < MAX_SET_ASIDE);
            let is_culprit = |blocker: &&Blocker| {
                blocker.node.as_ref().is_some_and(|(id, _)| culprit == Some((blocker.function.clone(), *id)))
            };
            for blocker in run.left.iter().filter(is_culprit) {
                trial.record(&run.last, blocker, refusal.message(), from);
            }
            module = run.last;
            if culprit.is_none_or(|(function, id)| set_aside(&mut module, function.as_ref(), id).is_err()) {
                let reason = format!("legalization stops short: {}", unmarked(refusal.message()));
                for index in 0..from.len() {
                    trial.unfixed.entry(index).or_insert_with(|| reason.clone());
                }
                break;
            }
        }
        trial
    }

    fn finish(&mut self, run: Run, from: &Provenance<'_>) {
        let mut reasons = FxHashMap::<_, Vec<String>>::default();
        for skip in run.skips.iter().filter(|skip| skip.pass != "check-target") {
            reasons.entry((skip.function, skip.node)).or_default().push(skip.reason);
        }
        for blocker in &run.left {
            let place = blocker.node.as_ref().map(|(_, name)| (blocker.function.clone(), name.clone()));
            let reason = match (place.and_then(|place| reasons.get(&place)), &blocker.cause) {
                (Some(reasons), _) => &reasons.join("; "),
                (None, Cause::CustomOp(_)) => {
                    "if the runtime has it, use `regraft target capture`, or `custom-ops` in a target file"
                }
                (None, Cause::UnknownType(_)) => "an op's signature or a variable fixes the type",
                (None, _) => "no rule gives an equivalent that the target has",
            };
            self.record(&run.last, blocker, reason, from);
        }
        self.notices = run.notices.iter().map(|notice| unmarked(notice)).collect();
    }

    fn record(&mut self, module: &Module, blocker: &Blocker, reason: &str, from: &Provenance<'_>) {
        let (blamed, reason) = (from.blame(module, blocker), unmarked(reason));
        if blamed.is_empty() {
            let node = blocker.node.as_ref().map(|(id, name)| (*id, unmarked(name).into()));
            self.strays
                .push((Blocker { node, ..blocker.clone() }, format!("it arises on the way: {reason}")));
        }
        for index in blamed {
            self.unfixed.entry(index).or_insert_with(|| match *from.cause(index) == blocker.cause {
                true => reason.clone(),
                false => format!("once it is rewritten, {}: {reason}", blocker.cause),
            });
        }
    }
}

fn set_aside(module: &mut Module, function: Option<&Name>, id: NodeId) -> Result<()> {
    let (_, graph) =
        module.graphs_mut().find(|(name, _)| *name == function).expect("the node was found there");
    Rewriter::new(graph, &TensorFlow).edit(id, |patch| patch.node_mut(id).op = SET_ASIDE.into()).map(drop)
}
