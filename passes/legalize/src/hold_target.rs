use regraft_pass::prelude::*;
use regraft_pass::{Pipeline, Registry};

use crate::blockers::Judge;
use crate::check_target::refuse_blockers;
use crate::legalize_ops::legalize_ops;
use crate::target::oldest;
use crate::types::legalize_types;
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
        refuse_blockers(cx, judge).map_err(|error| {
            error
                .note("the input needed nothing newer, so an earlier pass brought these in")
                .help("to allow that, name a newer release with `--target`")
        })
    }
}

/// `pipeline`, made to give a result that needs no newer TensorFlow than `input` does. It needs no shapes.
pub fn hold_to_input(pipeline: Pipeline, input: &Module, registry: &Registry) -> Result<Pipeline> {
    match oldest(input, |target| Judge::by_tables(input, target)) {
        Some(target) => {
            Ok(pipeline.then(Pipeline::parse(&format!("hold-target(target=\"{target}\")"), registry)?))
        }
        None => Ok(pipeline),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cause, blockers, oldest_target};

    fn module(node: &str) -> Module {
        let text = format!("graph(%x: f32[2, 3, 4]) {{ %y = {node} fetch %y }}");
        let mut module = ir::text::parse(&text, &ops::TensorFlow).unwrap();
        ops::infer_types(&mut module).unwrap();
        module
    }

    #[test]
    fn the_oldest_target_heeds_ops_and_limits_but_not_custom_ops() {
        let oldest = |node| oldest_target(&module(node)).unwrap().to_string();
        assert_eq!(oldest("Add(%x, %x)"), "tf-1.3");
        assert_ne!(oldest("AddV2(%x, %x)"), "tf-1.3");
        assert_ne!(oldest("Softmax(%x)"), "tf-1.3");
        assert_eq!(oldest("Mine(%x) : f32[*]"), "tf-1.3");
        let found = blockers(&module("Mine(%x) : f32[*]"), "1.3".parse().unwrap());
        assert_eq!(
            found.into_iter().map(|blocker| blocker.cause).collect::<Vec<_>>(),
            [Cause::CustomOp("Mine".into())]
        );
    }

    #[test]
    fn a_result_is_held_to_what_the_input_needed() {
        let registry = Registry::linked().unwrap();
        let op_after = |input, result| {
            let pipeline = hold_to_input(Pipeline::default(), &module(input), &registry)?;
            let main = pipeline.run(module(result), &mut [])?.main;
            Ok::<_, Diagnostic>(main[main.resolve_node("y")?].op.clone())
        };
        assert_eq!(op_after("Neg(%x)", "AddV2(%x, %x)").unwrap(), "Add");
        assert_eq!(op_after("LeakyRelu(%x)", "LeakyRelu(%x)").unwrap(), "LeakyRelu");
        assert_eq!(op_after("Neg(%x)", "BesselI0e(%x)").unwrap_err().node(), Some("y"));
    }
}
