//! A plugin with a custom op, and a pass that replaces it for a TensorFlow that does not have it.

use regraft::prelude::ops::prim::{self, UnaryOp};
use regraft::prelude::ops::{Lowered, Lowering, OpSpec};
use regraft::prelude::*;

custom_op! {
    /// The activation `x * sigmoid(beta * x)`.
    Swish(x: T) -> (y: T) { beta: f32 = 1.0 } where T: f32 | f64 => OpSpec::one(swish)
}

fn swish(cx: &mut Lowering<'_>) -> Lowered<prim::Value> {
    let x = cx.operand(0)?;
    let beta = cx.like(x, cx.attr::<f32>("beta")?.into())?;
    let scaled = cx.mul(x, beta)?;
    let gate = cx.unary(UnaryOp::Sigmoid, scaled)?;
    cx.mul(x, gate)
}

/// Replaces `Swish` with ops that every TensorFlow has.
#[derive(Deserialize, Describe)]
struct ExpandSwish;

inventory::submit! { PassInfo::rewrite::<ExpandSwish>("expand-swish") }

impl Rewrite for ExpandSwish {
    type Root = Swish;

    fn rewrite(&self, Swish { x, beta }: Swish, patch: &mut Patch<'_>) -> Outcome {
        let beta =
            Tensor::from_f64s(patch.ty(x).dtype, &[], &[beta.into()]).or_skip("its type is not known")?;
        let beta = patch.constant(beta);
        let scaled = patch.build(ops::Mul { x, y: beta });
        let gate = patch.build(ops::Sigmoid { x: scaled });
        patch.replace_with(ops::Mul { x, y: gate })
    }
}
