use regraft_pass::prelude::*;

use crate::blockers::{Judge, called_functions, versions_exclude};
use crate::rules::{self, Site};
use crate::{Target, chosen_target, rewrite_reachable};

/// Rewrites the ops and attributes that the target lacks into ones that it has.
///
/// `AddV2` becomes `Add`, a dilated convolution becomes an ordinary one between two reorderings, and so on:
/// small rules are chained until a node is legal, in functions too. An attribute is dropped only where that
/// cannot change the result. Legal nodes are left alone, apart from debug info that TensorFlow 1 cannot
/// parse. So are those that no rule fits: `check-target` reports them. Calls, `If`, `Case` and `While` that
/// the target lacks go as in `inline-calls` and `lower-control-flow`, and with them all unused functions.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct LegalizeOps {
    /// The release to legalize for, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<LegalizeOps>("legalize-ops") }

impl Pass for LegalizeOps {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let target = chosen_target(self.target, cx)?;
        flatten(cx, target)?;
        legalize_ops(cx, Judge::new(cx.module(), target))
    }
}

/// Inlines the calls and lowers the control flow that the target lacks.
fn flatten(cx: &mut Context<'_>, target: Target) -> Result<()> {
    let is_missing =
        |node: &Node| regraft_flow::can_flatten(node) && target.release().signature(&node.op).is_none();
    let holds_missing = |graph: &Graph| graph.nodes().any(|(_, node)| is_missing(node));
    let before = called_functions(cx.module());
    // Old releases run Switch and Merge in a function badly, so the functions around them go too.
    let is_nested = before.iter().any(|name| holds_missing(&cx.module().functions[name].body));
    if !is_nested && !holds_missing(&cx.module().main) {
        return Ok(());
    }
    regraft_flow::flatten(cx, &|node| is_missing(node) || is_nested && before.contains(&node.op))?;
    // An old importer reads every function, called or not.
    let after = called_functions(cx.module());
    if cx.module().functions.len() > after.len() {
        cx.module_mut().functions.retain(|name, _| after.contains(name));
    }
    Ok(())
}

pub(crate) fn legalize_ops(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    crate::structure::keyed_results::detach(cx, judge)?;
    rewrite_reachable(cx, &OlderOps(judge))?;
    // The producer's version stays: it decides what some ops mean.
    if versions_exclude(cx.module(), judge.target) {
        let version = judge.target.release().graph_version();
        cx.notice(format!("the file's `versions` field ruled out {}, and no longer does", judge.target));
        if let Some(versions) = &mut cx.module_mut().versions {
            versions.min_consumer = versions.min_consumer.min(version);
            versions.bad_consumers.retain(|&bad| bad != version);
        }
    }
    Ok(())
}

struct OlderOps(Judge);

impl Rewrite for OlderOps {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let causes = self.0.causes(patch.graph(), patch.root());
        if causes.is_empty() && patch.root_node().carried.is_some() && self.0.sheds_carried_fields() {
            let root = patch.root();
            patch.node_mut(root).carried = None;
        }
        rules::step(&mut Site { patch, causes: &causes }).unwrap_or(Ok(()))
    }
}
