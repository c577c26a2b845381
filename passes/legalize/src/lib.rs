//! Passes that make a graph legal on a given TensorFlow release.
//!
//! [`blockers`] says what stops a module on a [`Target`], and [`retarget`] adds the passes that remove it.

mod blockers;
mod check_target;
mod edges;
mod hold_target;
mod legalize_ops;
mod limits;
mod listing;
mod rules;
mod structure;
mod target;
mod types;

use regraft_pass::prelude::*;
use regraft_pass::{Pipeline, PipelineInfo, Registry};

pub use blockers::{Blocker, Cause, blockers};
pub use hold_target::hold_to_input;
pub use limits::{Condition, Edge, Failure, Limit, Suspect};
#[doc(hidden)]
pub use listing::listed;
pub use target::{Device, Target, oldest_target};

inventory::submit! { PipelineInfo::new("legalize", include_str!("legalize.toml")) }

/// `pipeline` followed by legalization: the result runs on `target`, or the run fails with every reason.
pub fn retarget(pipeline: Pipeline, target: Target, registry: &Registry) -> Result<Pipeline> {
    Ok(pipeline.then(Pipeline::load("legalize", registry)?).with_target(target.to_string()))
}

/// The target that a pass's option names, or else the pipeline's.
fn chosen_target(option: Option<Target>, cx: &Context<'_>) -> Result<Target> {
    match (option, cx.target()) {
        (Some(target), _) => Ok(target),
        (None, Some(name)) => name.parse(),
        (None, None) => Err(Diagnostic::new(200, "there is no target to legalize for")
            .help("pass `--target tf-1.3`, or set the pass's `target` option")),
    }
}

/// Whether callers name a later result of the root, which values from several new nodes could not keep:
/// only `IdentityN` could carry the name, and it is too new.
fn has_named_later_result(patch: &ir::Patch<'_>) -> bool {
    let interface = patch.graph().interface();
    let mut values = interface.inputs.iter().chain(&interface.outputs).map(|port| port.value);
    values.any(|value| value.node == patch.root() && value.port > 0)
}

/// Applies a rule until it settles, in the main graph and the functions that it can reach.
fn rewrite_reachable(cx: &mut Context<'_>, rule: &dyn Rule) -> Result<()> {
    cx.infer_types()?;
    let called = blockers::called_functions(cx.module());
    for function in called.iter().map(Some).chain([None]) {
        cx.edit(function, |editor| editor.settle(&[rule]))?;
    }
    // What one new node's types miss, the whole graph's may show: a rank, or a value that does not fit.
    cx.infer_types()
}
