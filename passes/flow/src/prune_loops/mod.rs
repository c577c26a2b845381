mod dataflow;
mod liveness;
mod repeats;
mod shrink;

use regraft_pass::prelude::*;

use self::liveness::Liveness;
use crate::families::Family;

/// Drops the state of loops that nothing depends on, and the unused arguments and results of branches and calls.
///
/// A loop's variable stays if a used result, an effect or the condition depends on it, however deep the calls. It
/// takes `While`, `If`, `Case`, partitioned calls, and loops of `Enter` and `Exit`. In all but the last, a value
/// that is passed twice is passed once. What a `While` without effects passes on unchanged goes around it.
///
/// A function with several callers keeps what any of them needs. One that a SavedModel's objects, a dataset or
/// `api_implements` names, or that is used as an op, keeps its signature. A `While` from Python keeps its first
/// two variables, the counter and the limit that its gradient relies on. An `If` keeps one argument and one result,
/// as the oldest releases that have it require.
#[derive(Deserialize, Describe)]
struct PruneLoops;

inventory::submit! { PassInfo::module::<PruneLoops>("prune-loops") }

impl Pass for PruneLoops {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.edit_all(dataflow::prune)?;
        loop {
            let families = Family::all(cx)?;
            if families.is_empty() {
                return Ok(());
            }
            let has_bypassed = repeats::bypass(cx, &families)?;
            match Liveness::of(cx.module(), &families)? {
                Some(liveness) => shrink::apply(cx.module_mut(), &families, &liveness)?,
                None if has_bypassed => {}
                None => return Ok(()),
            }
        }
    }
}

/// By [`NodeId::index`], whether a node is one of `sources` or comes after one.
fn downstream(graph: &Graph, mut sources: Vec<NodeId>) -> Vec<bool> {
    let mut follows = vec![false; graph.id_bound()];
    while let Some(id) = sources.pop() {
        if !std::mem::replace(&mut follows[id.index()], true) {
            sources.extend(graph.uses(id).iter().map(|edge| edge.user));
        }
    }
    follows
}
