use regraft_pass::prelude::*;
use regraft_pass::{Pipeline, Registry};

use crate::blockers::Judge;
use crate::check_target::refuse_blockers;
use crate::legalize_ops::legalize_ops;
use crate::legalize_types::legalize_types;
use crate::{Target, chosen_target};

/// Takes back whatever earlier passes brought in that is newer than the target.
///
/// Without `--target`, it runs last with the oldest release that had all of the input's ops, attributes and
/// kernels. It legalizes as `--target` does, but lets custom ops and the limits of kernels pass, which were
/// the input's own.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct HoldTarget {
    /// The release to hold the model to, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<HoldTarget>("hold-target") }

impl Pass for HoldTarget {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let judge = Judge::by_tables(cx.module(), chosen_target(self.target, cx)?);
        if judge.blockers(cx.module()).next().is_none() {
            return Ok(());
        }
        legalize_ops(cx, judge)?;
        legalize_types(cx, judge.target)?;
        refuse_blockers(cx, judge)
            .map_err(|error| error.note("the input did run there, so an earlier pass brought these in"))
    }
}

/// `pipeline`, made to give a result that needs no newer TensorFlow than `input` does. It needs no shapes.
pub fn hold_to_input(pipeline: Pipeline, input: &Module, registry: &Registry) -> Result<Pipeline> {
    let has_all = |&target: &Target| Judge::by_tables(input, target).blockers(input).next().is_none();
    match Target::all().into_iter().find(has_all) {
        Some(target) => {
            Ok(pipeline.then(Pipeline::parse(&format!("hold-target(target=\"{target}\")"), registry)?))
        }
        None => Ok(pipeline),
    }
}
