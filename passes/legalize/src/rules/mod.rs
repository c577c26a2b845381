//! The rules of `legalize-ops`. Each takes one step toward older ops, and may leave work for another.

mod attrs;
mod broadcast;
mod convolution;
mod einsum;
mod indexing;
mod math;
mod site;
mod versions;

use regraft_pass::prelude::*;

use crate::Cause;
use crate::limits::Condition;
pub(crate) use site::Site;

type Rule = fn(&mut Site<'_, '_>) -> Outcome;

/// Stages one step toward a legal node. `None` if no rule is meant for it; one that declines says why.
pub(crate) fn step(site: &mut Site<'_, '_>) -> Option<Outcome> {
    // Harmless attributes go first, so that any that a rule sees does matter.
    if attrs::adjust(site) {
        return Some(Ok(()));
    }
    site.causes.iter().find_map(rule_for).map(|rule| rule(site))
}

fn rule_for(cause: &Cause) -> Option<Rule> {
    match cause {
        Cause::UnknownOp(op) | Cause::RetiredOp(op) => for_op(op),
        Cause::UnknownAttr(op, attr) | Cause::AttrValue(op, attr, _) => for_attr(op, attr),
        Cause::Fails(op, limit) => match (op.as_str(), &limit.conditions[..]) {
            (_, [Condition::AttrIn(attr, _)]) => for_attr(op, attr),
            ("Softmax" | "LogSoftmax", [Condition::RankAbove(..) | Condition::RankBelow(..)]) => {
                Some(math::softmax_of_rows)
            }
            (_, [_, Condition::NonEmpty("mean")]) => Some(math::forget_running_statistics),
            (_, [_, Condition::Used("batch_mean")]) => Some(math::pass_statistics_on),
            ("Conv2D" | "DepthwiseConv2dNative", [_, Condition::Gaps]) => {
                Some(convolution::spelt_out_padding)
            }
            ("GatherV2", [_, Condition::RankBelow(..)]) => Some(indexing::batched_gather),
            ("LookupTableImportV2", [Condition::From(..)]) => Some(versions::initialize_table),
            ("Transpose", [Condition::Negative(_)]) => Some(indexing::positive_permutation),
            ("Conv2D", [Condition::Grouped]) => Some(convolution::grouped),
            _ => None,
        },
        _ => None,
    }
}

fn for_op(op: &str) -> Option<Rule> {
    Some(match op {
        _ if versions::has_other_name(op) => versions::rename,
        "Snapshot" | "EnsureShape" => versions::pass_through,
        "IdentityN" => versions::identity_n,
        "DisableCopyOnRead" => versions::no_op,
        "BatchMatMulV3" => versions::batch_mat_mul_v3,
        "MaxPoolV2" => versions::max_pool_v2,
        "LeakyRelu" => math::leaky_relu,
        "Selu" => math::selu,
        "ClipByValue" => math::clip_by_value,
        "DivNoNan" | "MulNoNan" | "Xdivy" | "Xlogy" => math::zero_guarded,
        "FusedBatchNormV2" | "FusedBatchNormV3" => math::batch_norm,
        "BroadcastTo" => broadcast::broadcast_to,
        "SelectV2" => broadcast::select_v2,
        "BatchMatMulV2" => broadcast::batch_mat_mul_v2,
        "Einsum" => einsum::einsum,
        "NonMaxSuppressionV3" => indexing::non_max_suppression_v3,
        _ => return None,
    })
}

fn for_attr(op: &str, attr: &str) -> Option<Rule> {
    Some(match (op, attr) {
        ("Conv2D" | "DepthwiseConv2dNative", "padding" | "explicit_paddings") => {
            convolution::explicit_padding
        }
        ("Conv2D", "dilations") => convolution::dilated,
        ("FusedBatchNormV2" | "FusedBatchNormV3", "data_format") => math::batch_norm,
        ("GatherV2", "batch_dims") => indexing::batched_gather,
        ("ResizeBilinear" | "ResizeNearestNeighbor", "half_pixel_centers") => indexing::half_pixel_resize,
        (
            "Conv2D"
            | "Conv3D"
            | "DepthwiseConv2dNative"
            | "BiasAdd"
            | "FusedBatchNorm"
            | "MaxPool"
            | "AvgPool"
            | "MaxPool3D"
            | "AvgPool3D"
            | "DepthToSpace"
            | "SpaceToDepth",
            "data_format",
        ) => convolution::channels_last,
        _ => return None,
    })
}
