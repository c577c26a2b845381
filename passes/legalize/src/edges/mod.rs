mod sizes;
mod wider;

use std::cell::RefCell;
use std::collections::BTreeMap;

use regraft_pass::prelude::*;

use crate::blockers::Judge;
use crate::listing::listed;
use crate::{Cause, Edge, Limit, Target, chosen_target, rewrite_reachable, rules};

/// Lists the edges at which a node is known to be right, or which the user has accepted.
const SETTLED: &str = "_settled_edges";

/// Makes an old release's kernels give today's results at NaN, infinities, overflow and empty tensors.
///
/// On 1.15, `Maximum(x, NaN)` is `x`, `Sqrt` of infinity is NaN, and an integer `Mean` overflows. Where the data
/// could meet such an edge, the node is computed in a wider type or gets a few nodes around it. Where no rewrite
/// is known, a notice names the node. A graph that the target could have written is left alone, since it may
/// rely on the old behaviour.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct LegalizeEdges {
    /// The release to legalize for, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
    /// Take the data to be ordinary: mark the nodes instead of rewriting them, so that `--target` leaves them too.
    accept: bool,
}

inventory::submit! { PassInfo::module::<LegalizeEdges>("legalize-edges") }

impl Pass for LegalizeEdges {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let judge = Judge::new(cx.module(), chosen_target(self.target, cx)?);
        let rule = Edges { judge, accept: self.accept, left: RefCell::default() };
        rewrite_reachable(cx, &rule)?;
        for (cause, nodes) in rule.left.into_inner() {
            cx.notice(format!("on {} {cause}, which may hit {}", judge.target, listed(&nodes)));
        }
        Ok(())
    }
}

struct Edges {
    judge: Judge,
    accept: bool,
    /// The nodes that keep an old kernel's results, by cause.
    left: RefCell<BTreeMap<String, Vec<String>>>,
}

impl Rewrite for Edges {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        let causes = self.judge.causes(graph, root);
        if causes.iter().any(|cause| matches!(cause, Cause::Fails(..))) {
            return sizes::mend(patch, &causes);
        }
        let is_open = |&(_, edge): &(&Limit, Edge)| !settled(node).iter().any(|word| word == edge.word());
        // What mends the vaguest edge mends the others too.
        let hazard = self.judge.hazards(graph, root).filter(is_open).max_by_key(|&(_, edge)| edge);
        let Some((limit, edge)) = hazard.filter(|_| causes.is_empty()) else { return Ok(()) };
        if wider::is_out_of_reach(patch, edge) {
            return skip("its operands' ranges keep it from overflowing");
        }
        let cause = Cause::Fails(node.op.clone(), limit);
        if !self.accept {
            if let Some(Ok(())) = rules::step(patch, self.judge, std::slice::from_ref(&cause)) {
                return Ok(());
            }
            if let Some(value) = wider::widened(patch, edge, self.judge.target) {
                return patch.replace_with_value(value);
            }
            self.left.borrow_mut().entry(cause.to_string()).or_default().push(format!("`{}`", node.name));
        }
        settle(patch.node_mut(root), edge);
        Ok(())
    }
}

fn settled(node: &Node) -> Vec<String> {
    node.attrs.get(SETTLED).and_then(Attr::to).unwrap_or_default()
}

pub(crate) fn settle(node: &mut Node, edge: Edge) {
    let mut words = settled(node);
    words.push(edge.word().into());
    node.attrs.insert(SETTLED, words);
}
