//! Local rewrites of moves that follow one another.

use regraft_pass::prelude::*;
use tensor::Dim;

use crate::moves::{
    axes_tensor, compose, copy_of, is_private, is_unit, permutation, same_shape, same_sizes, source,
};

/// Chains collapse from their start, so only a mix of transposes and reshapes is ever this long.
const MAX_CHAIN: usize = 6;

/// Replaces a chain of moves with one move, or none.
pub(super) struct Collapse;

impl Rewrite for Collapse {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["Transpose", "Reshape", "Squeeze", "ExpandDims"];

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root) = (patch.graph(), patch.root_node());
        let mut value = patch.root().result(0);
        let (mut effect, mut best) = (Effect::default(), None);
        // How many nodes go with the root, and whether the chain so far is among them.
        let (mut freed, mut goes) = (0, true);
        for length in 1..=MAX_CHAIN {
            let Some(from) = source(graph, value) else { break };
            goes &= length == 1 || is_private(graph, value.node);
            let lists = graph[value.node].operands[1..].iter().filter(|list| is_private(graph, list.node));
            freed += if goes { 1 + lists.count() } else { 0 };
            effect.prepend(graph, value, from);
            match effect.shortcut(root, &graph.ty(from).shape) {
                Some(Shortcut::Nothing) => return patch.replace_with_value(from),
                Some(shortcut) if length > 1 && shortcut.nodes() <= freed => best = Some((from, shortcut)),
                _ => {}
            }
            value = from;
        }
        let node = match best {
            Some((from, Shortcut::Move(node, list))) => {
                let operands = [from].into_iter().chain(list.map(|list| patch.constant(list))).collect();
                Node { operands, ..*node }
            }
            Some((from, _)) => Node { operands: [from, root.operands[1]].into(), ..copy_of(root) },
            None => return Ok(()),
        };
        patch.replace_with_node(node);
        Ok(())
    }
}

enum Shortcut {
    Nothing,
    /// The `Reshape` that ends the chain can do it all.
    LastReshape,
    /// A node without operands, and the constant that it takes.
    Move(Box<Node>, Option<Tensor>),
}

impl Shortcut {
    fn new(op: &str, list: Tensor) -> Shortcut {
        Shortcut::Move(Node::new(op, []).into(), Some(list))
    }

    fn nodes(&self) -> usize {
        1 + usize::from(matches!(self, Shortcut::Move(_, Some(_))))
    }
}

/// What a chain of moves does, gathered from its end.
#[derive(Default)]
struct Effect {
    /// The permutation of all axes, while there are only transposes.
    perm: Reordering,
    /// The permutation of the axes whose size may not be 1, which alone decide the order of the elements.
    wide: Reordering,
}

#[derive(Default, PartialEq)]
enum Reordering {
    #[default]
    None,
    By(Vec<usize>),
    Unknown,
}

impl Reordering {
    fn prepend(&mut self, first: Vec<usize>) {
        let whole = match self {
            Reordering::None => Some(first),
            Reordering::By(second) if second.len() == first.len() => Some(compose(&first, second)),
            _ => None,
        };
        *self = match whole {
            Some(perm) if perm.is_sorted() => Reordering::None,
            whole => whole.map_or(Reordering::Unknown, Reordering::By),
        };
    }
}

impl Effect {
    fn prepend(&mut self, graph: &Graph, value: Value, from: Value) {
        let (before, after) = (graph.ty(from).shape.dims(), graph.ty(value).shape.dims());
        let Some(perm) = permutation(graph, &graph[value.node]) else {
            let keeps_axes = before.zip(after).is_some_and(|(a, b)| same_sizes(&wide(a), &wide(b)));
            if !keeps_axes && self.wide != Reordering::None {
                self.wide = Reordering::Unknown;
            }
            self.perm = Reordering::Unknown;
            return;
        };
        let is_wide =
            |dims: Option<&[Dim]>, axis: usize| !dims.and_then(|dims| dims.get(axis)).is_some_and(is_unit);
        if perm.iter().enumerate().all(|(to, &from)| is_wide(after, to) == is_wide(before, from)) {
            let place = |&axis: &usize| (0..axis).filter(|&earlier| is_wide(before, earlier)).count();
            self.wide.prepend(perm.iter().filter(|&&axis| is_wide(before, axis)).map(place).collect());
        } else {
            self.wide = Reordering::Unknown;
        }
        self.perm.prepend(perm);
    }

    /// What does the work of the chain that ends in `last`, on a tensor of the shape `from`.
    fn shortcut(&self, last: &Node, from: &Shape) -> Option<Shortcut> {
        let (to, keeps_order) = (&last.results.first()?.shape, self.wide == Reordering::None);
        match &self.perm {
            Reordering::None => Some(Shortcut::Nothing),
            _ if keeps_order && same_shape(from, to) => Some(Shortcut::Nothing),
            Reordering::By(perm) => Some(Shortcut::new("Transpose", axes_tensor(perm))),
            _ if !keeps_order => None,
            _ if ops::Reshape::from_node(last).is_some() => Some(Shortcut::LastReshape),
            _ => from.dims().and_then(|from| by_units(from, to.dims()?)).or_else(|| by_sizes(to.dims()?)),
        }
    }
}

fn wide(dims: &[Dim]) -> Vec<Dim> {
    dims.iter().filter(|dim| !is_unit(dim)).cloned().collect()
}

/// A `Squeeze` or an `ExpandDims`, which unlike a `Reshape` works with any number of unknown sizes.
fn by_units(from: &[Dim], to: &[Dim]) -> Option<Shortcut> {
    let (long, short) = if from.len() > to.len() { (from, to) } else { (to, from) };
    let (mut rest, mut extra) = (short.iter().peekable(), Vec::new());
    for (axis, dim) in long.iter().enumerate() {
        if rest.next_if(|next| *next == dim && dim.is_some()).is_none() {
            extra.push(is_unit(dim).then_some(axis as i64)?);
        }
    }
    match extra[..] {
        _ if rest.peek().is_some() => None,
        _ if from.len() > to.len() => {
            Some(Shortcut::Move(Node::new("Squeeze", []).with_attr("squeeze_dims", extra).into(), None))
        }
        [axis] => Some(Shortcut::new("ExpandDims", Tensor::scalar(axis as i32))),
        _ => None,
    }
}

/// A `Reshape` to a constant shape. A size of zero beside its wildcard would leave that undecided.
fn by_sizes(to: &[Dim]) -> Option<Shortcut> {
    let number = |dim: &Dim| i32::try_from(dim.as_ref()?.known()?).ok();
    let sizes: Vec<_> = to.iter().map(|dim| number(dim).unwrap_or(-1)).collect();
    let open = sizes.iter().filter(|&&size| size < 0).count();
    (open == 0 || open == 1 && !sizes.contains(&0)).then(|| Shortcut::new("Reshape", Tensor::vector(sizes)))
}

/// The shape of a `Reshape` is what it was asked for, so that asking does not keep the `Reshape`.
pub(super) struct ShapeOfReshape;

impl Rewrite for ShapeOfReshape {
    type Root = ops::Shape;

    fn rewrite(&self, shape: ops::Shape, patch: &mut Patch<'_>) -> Outcome {
        let graph = patch.graph();
        match stated_sizes(graph, shape.input) {
            Some(sizes) if graph.ty(sizes).dtype == shape.out_type && !graph.is_pinned(patch.root()) => {
                patch.replace_with_value(sizes)
            }
            _ => Ok(()),
        }
    }
}

/// The operand of a `Reshape` that lists the sizes of `value`, if it has no wildcard.
pub(super) fn stated_sizes(graph: &Graph, value: Value) -> Option<Value> {
    let sizes = ops::Reshape::from_node(&graph[value.node]).filter(|_| !graph.is_fed(value))?.shape;
    let ty = graph.ty(sizes);
    let is_size = |dim: &Dim| dim.as_ref().is_some_and(|size| size.is_at_least(0));
    (ty.shape.rank() == Some(1) && ty.elements.as_ref()?.iter().all(is_size)).then_some(sizes)
}

/// Folds a `Transpose` of the last two axes into a matrix product's flag.
pub(super) struct IntoProduct;

impl Rewrite for IntoProduct {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"];

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, root, node) = (patch.graph(), patch.root(), patch.root_node());
        let flags = if node.op == "MatMul" { ["transpose_a", "transpose_b"] } else { ["adj_x", "adj_y"] };
        for (index, (&operand, flag)) in node.operands.iter().zip(flags).enumerate() {
            let Some((from, mut perm)) = source(graph, operand).zip(permutation(graph, &graph[operand.node]))
            else {
                continue;
            };
            let [.., rows, columns] = &mut perm[..] else { continue };
            std::mem::swap(rows, columns);
            // An adjoint also conjugates.
            if perm.is_sorted() && (node.op == "MatMul" || !graph.ty(from).dtype.is_complex()) {
                let is_set = ops::attr(node, flag) == Some(&Attr::Bool(true));
                let product = patch.node_mut(root);
                product.operands[index] = from;
                product.attrs.insert(flag, !is_set);
                patch.declare(Accuracy::Rounding);
            }
        }
        Ok(())
    }
}
