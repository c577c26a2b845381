use regraft_pass::prelude::*;

/// Turns `ConcatV2` into `Concat`, for runtimes from before TensorFlow 1.0.
///
/// The axis becomes `i32`, and counts from the front where the rank is known.
#[derive(Deserialize, Describe)]
struct BackportConcat;

inventory::submit! { PassInfo::rewrite::<BackportConcat>("backport-concat") }

impl Rewrite for BackportConcat {
    type Root = ops::ConcatV2;
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, ops::ConcatV2 { values, axis }: ops::ConcatV2, patch: &mut Patch<'_>) -> Outcome {
        let rank = values.iter().find_map(|&value| patch.ty(value).shape.rank()).unwrap_or(0) as i32;
        let known = patch.constant_value(axis).filter(|axis| axis.rank() == 0);
        let known = known.and_then(|axis| i32::try_from(*axis.to_i64s().ok()?.first()?).ok());
        let axis = match (known, patch.ty(axis).dtype) {
            (Some(known), _) if (-rank..0).contains(&known) => patch.constant(Tensor::scalar(known + rank)),
            (_, DType::I32) => axis,
            (Some(known), _) => patch.constant(Tensor::scalar(known)),
            (None, _) => patch.build(ops::Cast::new(axis, DType::I32)),
        };
        patch.replace_with_node(Node::new("Concat", [axis].into_iter().chain(values)));
        Ok(())
    }
}
