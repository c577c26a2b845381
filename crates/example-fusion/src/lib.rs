//! A plugin with a pass that fuses several nodes into one.

use regraft::prelude::*;

/// Fuses a subtraction and the squaring of its result into one `SquaredDifference`.
///
/// Both `Square(a - b)` and `(a - b) * (a - b)` qualify, and no tensor is then made for the difference.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct FuseSquaredDifference {
    /// Also fuse where something else reads the difference, which is then computed twice.
    shared: bool,
}

inventory::submit! { PassInfo::rewrite::<FuseSquaredDifference>("fuse-squared-difference") }

/// A node that squares this value, in either spelling.
struct Squared(Value);

impl Root for Squared {
    fn matching(node: &Node) -> Option<Squared> {
        let product = || ops::Mul::from_node(node).filter(|mul| mul.x == mul.y).map(|mul| mul.x);
        ops::Square::from_node(node).map(|square| square.x).or_else(product).map(Squared)
    }
}

impl Rewrite for FuseSquaredDifference {
    type Root = Squared;

    fn rewrite(&self, Squared(difference): Squared, patch: &mut Patch<'_>) -> Outcome {
        let Some(ops::Sub { x, y }) = patch.producer(difference) else { return Ok(()) };
        // Of complex numbers the fused op gives the squared magnitude, and of small integers it has no kernel.
        let is_supported =
            matches!(patch.ty(difference).dtype, DType::F32 | DType::F64 | DType::I32 | DType::I64);
        is_supported.or_skip("the elements are not floats or integers of 32 or 64 bits")?;
        // The fused node would read the variable later than the subtraction did.
        (!patch.ty(x).is_ref && !patch.ty(y).is_ref).or_skip("an operand is a reference to a variable")?;

        let graph = patch.graph();
        let is_shared =
            graph.is_pinned(difference.node) || graph.users(difference).any(|user| user != patch.root());
        if is_shared && !self.shared {
            return skip("something else reads the difference; set `shared` to compute it twice");
        }
        // The rewriter removes the subtraction if nothing else needs it, and keeps its control edges.
        patch.replace_with(ops::SquaredDifference { x, y })
    }
}
