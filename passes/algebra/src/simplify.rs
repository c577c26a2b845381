use regraft_pass::prelude::*;

use crate::aliases::{makes_reference, readers_of_references};
use crate::law::{Applied, Law, Site};
use crate::{arithmetic, casts, fast_math, logic, pieces, shapes};

/// Applies the laws of algebra that give the same bits for every input.
///
/// Examples are `x * 1`, `a + -b`, `Not(i < j)`, a cast there and back that loses nothing, a slice of
/// everything, and an element of a `Pack`. docs/optimizer.md lists them all. They hold for NaN, infinities,
/// signed zeros, integers that wrap, empty tensors and broadcasting. Only a NaN's sign and payload may change.
///
/// TensorFlow's arithmetic turns subnormal numbers into zeros, so even `x * 1` goes only where other
/// arithmetic before or after it does the same. What reads a reference variable's memory is left alone.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct Simplify {
    /// Also apply the laws that round differently or fail at the edges, such as `x + 0`, `x * 0`, regrouping
    /// constants, and `x / c` as a product.
    fast_math: bool,
}

inventory::submit! { PassInfo::module::<Simplify>("simplify") }

/// A rewrite may let inference tell more, which may allow another. This bounds how often that is followed.
const MAX_INFERENCES: usize = 8;

impl Pass for Simplify {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if updates_in_place(cx) {
            return Ok(());
        }
        let exact = [arithmetic::LAWS, logic::LAWS, casts::LAWS, shapes::LAWS, pieces::LAWS];
        let laws: Vec<_> =
            exact.into_iter().chain(self.fast_math.then_some(fast_math::LAWS)).flatten().collect();
        let has_references = cx.module().main.ops().any(|op| makes_reference(op));
        for round in 0..MAX_INFERENCES {
            let has_shapes = cx.module().graphs().any(|(_, graph)| self.wants_shapes(&laws, graph));
            if has_shapes {
                cx.infer_types()?;
            } else if round > 0 {
                break;
            }
            let mut changed = false;
            cx.edit_all(|editor| {
                let extent = |graph: &Graph| (graph.len(), graph.id_bound());
                let before = extent(editor.graph());
                let readers =
                    if has_references { readers_of_references(editor.graph()) } else { FxHashSet::default() };
                let applied =
                    |&law| Applied { law, has_shapes, fast_math: self.fast_math, readers: &readers };
                let rules: Vec<_> = laws.iter().map(applied).collect();
                editor.settle(&rules.iter().map(|rule| rule as &dyn Rule).collect::<Vec<_>>())?;
                changed |= extent(editor.graph()) != before;
                Ok(())
            })?;
            if !changed {
                break;
            }
        }
        Ok(())
    }
}

impl Simplify {
    fn wants_shapes(&self, laws: &[&Law], graph: &Graph) -> bool {
        laws.iter().any(|law| {
            law.wants_shapes.is_some_and(|wants| {
                let mut nodes = graph.nodes_of(|op| law.ops.contains(&op));
                nodes.any(|id| wants(Site::new(graph, id, false, self.fast_math)))
            })
        })
    }
}
