use regraft_pass::prelude::*;

use crate::rebuild::rebuild;

/// Puts each node after its inputs in the file, for programs that run a graph from top to bottom.
///
/// Only a loop's `Merge` comes before one of its inputs. Any pass that adds or removes a node also sorts them.
#[derive(Deserialize, Describe)]
struct SortNodes;

inventory::submit! { PassInfo::module::<SortNodes>("sort-nodes") }

impl Pass for SortNodes {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut unsorted = Vec::new();
        for (function, graph) in cx.module().graphs() {
            // A rewritten graph is sorted as it is written.
            if !graph.is_rewritten() && !graph.topological_order()?.is_sorted() {
                unsorted.push(function.cloned());
            }
        }
        unsorted.iter().try_for_each(|function| rebuild(cx, function.as_ref(), &FxHashMap::default()))
    }
}
