mod dataflow;
mod functional;
mod safety;

use regraft_pass::prelude::*;

use crate::CallKind;
use crate::families::Family;

/// Moves computations that give the same in every iteration out of their loops.
///
/// It takes the bodies of `While` nodes, and loops of `Enter` and `Exit`. A loop may not run at all, so a node
/// moves only if its op and the known shapes show that it cannot fail. It stays if it is under a branch, or if its
/// result is more than four times the size of its operands. Reads of variables stay, since they fail on one that
/// has no value: freeze first. So does all in a body that several loops share. `prune-loops` then drops the state
/// that is no longer used.
#[derive(Deserialize, Describe)]
struct HoistInvariants;

inventory::submit! { PassInfo::module::<HoistInvariants>("hoist-invariants") }

impl Pass for HoistInvariants {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let is_loop = |op: &Name| matches!(op.as_str(), "While" | "StatelessWhile" | "LoopCond");
        if !cx.module().graphs().any(|(_, graph)| graph.ops().any(is_loop)) || updates_in_place(cx) {
            return Ok(());
        }
        // What leaves an inner loop may leave the one around it in the next round.
        loop {
            let mut loops = Family::all(cx)?;
            loops.retain(|family| family.kind == CallKind::Loop && family.sites.len() == 1);
            if !functional::hoist(cx, &loops)? {
                return dataflow::hoist(cx);
            }
        }
    }
}
