mod chains;
mod change;
mod members;
mod price;
mod region;
mod sink;

use std::collections::hash_map::Entry;

use regraft_pass::prelude::*;

use self::chains::{Collapse, IntoProduct, ShapeOfReshape};
use crate::moves::{is_move, permutation, source};

/// Cancels and merges transposes and reshapes, also across the ops between them.
///
/// A chain of `Transpose`, `Reshape`, `Squeeze` and `ExpandDims` becomes one of them, or nothing. A `Transpose`
/// that moves only axes of size 1 counts as a reshape.
///
/// The ops between such nodes can often run in the layout that comes in, with their constants and axes moved to
/// match: elementwise ops, `BiasAdd`, `ConcatV2`, splits, pads, slices, `Tile`, `ReverseV2`, running sums,
/// `ArgMax`, `ArgMin` and reductions of integers and booleans. A connected region of them changes its layout as
/// a whole, and only if that leaves fewer transposes or reshapes, and no more nodes. A reshape that splits or
/// joins axes passes only elementwise ops and `BiasAdd`.
///
/// In TensorFlow, the last bit of an `Exp`, a `Sigmoid` and their like depends on where in the tensor an element is.
/// A transpose passes them all the same, and the pass then reports that it rounds differently.
#[derive(Clone, Copy, Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct SimplifyLayout {
    /// Also pass reductions of floats, and fold transposes into the flags of `MatMul` and `BatchMatMul`.
    /// TensorFlow then sums in another order.
    allow_rounding: bool,
}

inventory::submit! { PassInfo::module::<SimplifyLayout>("simplify-layout") }

/// A round takes linear time and opens the way for the next. Real models need two or three.
const MAX_ROUNDS: usize = 32;

/// What may change besides the layout.
#[derive(Clone, Copy)]
pub(crate) struct Freedom {
    pub(crate) rounding: bool,
    /// Whether a `BiasAdd` may get another `data_format`, or become an `Add`.
    pub(crate) formats: bool,
}

impl Pass for SimplifyLayout {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        simplify(cx, Freedom { rounding: self.allow_rounding, formats: true })?;
        if self.allow_rounding { cx.rewrite(&[&IntoProduct]) } else { Ok(()) }
    }
}

pub(crate) fn simplify(cx: &mut Context<'_>, freedom: Freedom) -> Result<()> {
    let has_moves = |graph: &Graph| graph.ops().any(|op| is_move(op));
    if !cx.module().graphs().any(|(_, graph)| has_moves(graph)) || updates_in_place(cx) {
        return Ok(());
    }
    cx.infer_types()?;
    cx.edit_all(|editor| {
        for _ in 0..MAX_ROUNDS {
            editor.settle(&[&Collapse, &ShapeOfReshape])?;
            if !(merge_twins(editor)? | sink::where_it_pays(editor, freedom)?) {
                break;
            }
        }
        Ok(())
    })?;
    // The sizes that went with a move leave gaps among the symbols. This is free if nothing has changed.
    cx.infer_types()
}

/// Leaves one of the transposes that do the same to one value. Returns whether any went.
fn merge_twins(editor: &mut Editor<'_>) -> Result<bool> {
    let (mut first, mut changed) = (FxHashMap::default(), false);
    for id in editor.graph().nodes_of(|op| op == "Transpose").collect::<Vec<_>>() {
        let graph = editor.graph();
        let Some(node) = graph.get(id).filter(|_| !graph.is_pinned(id)) else { continue };
        let Some((from, perm)) = source(graph, id.result(0)).zip(permutation(graph, node)) else { continue };
        if !node.controls.is_empty() || !graph[node.operands[1].node].controls.is_empty() {
            continue;
        }
        match first.entry((from, perm, node.device.clone())) {
            Entry::Vacant(entry) => drop(entry.insert(id)),
            Entry::Occupied(twin) => {
                changed |=
                    editor.rewrite(id, |patch| patch.replace_with_value(twin.get().result(0)))?.is_some();
            }
        }
    }
    Ok(changed)
}
