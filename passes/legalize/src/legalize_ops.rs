use std::sync::atomic::{AtomicBool, Ordering};

use regraft_pass::prelude::*;

use crate::blockers::{Judge, versions_exclude};
use crate::rules;
use crate::{Target, chosen_target, rewrite_reachable, structure};

/// Rewrites the ops and attributes that the target lacks into ones that it has.
///
/// `AddV2` becomes `Add`, a dilated convolution becomes an ordinary one between two reorderings, and so on:
/// small rules are chained until a node is legal, in functions too. An attribute is dropped only where that
/// cannot change the result. Legal nodes are left alone, apart from debug info that TensorFlow 1 cannot
/// parse. So are those that no rule fits: `check-target` reports them.
///
/// Calls, `If`, `Case` and `While` that the target lacks go as in `inline-calls` and `lower-control-flow`, and
/// with them all unused functions. Tensor lists and optionals become plain tensors. Variables stay, and so does
/// their saver. A node whose name the target refuses is renamed, unless callers know it by that name.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct LegalizeOps {
    /// The release to legalize for, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<LegalizeOps>("legalize-ops") }

impl Pass for LegalizeOps {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let judge = Judge::new(cx.module(), chosen_target(self.target, cx)?);
        structure::lower(cx, judge)?;
        let has_declined_in_function = legalize_ops(cx, judge)?;
        if structure::expose_shapes(cx, judge, has_declined_in_function)? {
            legalize_ops(cx, judge)?;
        }
        structure::tidy(cx, judge)
    }
}

/// Applies the rules for single nodes. Returns whether one declined a node of a function.
pub(crate) fn legalize_ops(cx: &mut Context<'_>, judge: Judge) -> Result<bool> {
    structure::keyed_results::detach(cx, judge)?;
    let rule = OlderOps { judge, has_declined_in_function: AtomicBool::new(false) };
    rewrite_reachable(cx, &rule)?;
    // The producer's version stays: it decides what some ops mean.
    if versions_exclude(cx.module(), judge.target) {
        let version = judge.target.release().graph_version();
        cx.notice(format!("the file's `versions` field ruled out {}, and no longer does", judge.target));
        if let Some(versions) = &mut cx.module_mut().versions {
            versions.min_consumer = versions.min_consumer.min(version);
            versions.bad_consumers.retain(|&bad| bad != version);
        }
    }
    Ok(rule.has_declined_in_function.into_inner())
}

struct OlderOps {
    judge: Judge,
    has_declined_in_function: AtomicBool,
}

impl Rewrite for OlderOps {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let causes = self.judge.causes(patch.graph(), patch.root());
        if causes.is_empty() && patch.root_node().carried.is_some() && self.judge.sheds_carried_fields() {
            let root = patch.root();
            patch.node_mut(root).carried = None;
        }
        let outcome = rules::step(patch, self.judge, &causes).unwrap_or(Ok(()));
        self.has_declined_in_function
            .fetch_or(outcome.is_err() && patch.graph().is_body(), Ordering::Relaxed);
        outcome
    }
}
