//! How the layout that a region has now, the *outer* one, follows from the *inner* one that it could have.

use regraft_pass::prelude::*;
use tensor::Dim;

use crate::moves::{axes_tensor, inverse, permutation, source, unit_axis};

/// Kernels broadcast, pad and search tensors up to this rank in every release.
pub(super) const SAFE_RANK: usize = 5;

#[derive(Clone, PartialEq)]
pub(super) enum Change {
    /// The axes stay whole, so this fits every value of one rank.
    Axes(Axes),
    /// Any other reshape, which fits only values of one shape.
    Sizes { inner: Vec<Size>, outer: Vec<Size> },
}

/// A permutation, or the removal of one axis of size 1.
#[derive(Clone, PartialEq)]
pub(super) struct Axes {
    /// The inner axis that each outer axis is.
    pub(super) places: Vec<usize>,
    /// The inner axis that the outer layout lacks.
    pub(super) unit: Option<usize>,
}

impl Change {
    /// What the move that computes `value` does to its operand.
    pub(super) fn behind(graph: &Graph, value: Value) -> Option<Change> {
        let (inner, node) = (&graph.ty(source(graph, value)?).shape, &graph[value.node]);
        if let Some(places) = permutation(graph, node) {
            return (!places.is_sorted()).then_some(Change::Axes(Axes { places, unit: None }));
        }
        match (unit_axis(graph, node), inner.rank()?) {
            (Some(unit), rank @ 2..=SAFE_RANK) if node.op == "Squeeze" => {
                let places = (0..rank).filter(|&axis| axis != unit).collect();
                Some(Change::Axes(Axes { places, unit: Some(unit) }))
            }
            _ => Some(Change::Sizes { inner: inner.to_sizes()?, outer: graph.ty(value).shape.to_sizes()? }),
        }
    }

    pub(super) fn is_behind(&self, graph: &Graph, value: Value) -> bool {
        Change::behind(graph, value).as_ref() == Some(self)
    }

    pub(super) fn permutation(&self) -> Option<&[usize]> {
        match self {
            Change::Axes(Axes { places, unit: None }) => Some(places),
            _ => None,
        }
    }

    /// The shape that a value of the region gets.
    pub(super) fn inner_shape(&self, outer: &Shape) -> Shape {
        match (self, outer.dims()) {
            (Change::Sizes { inner, .. }, _) => Shape::of_sizes(inner),
            (Change::Axes(axes), Some(dims)) if dims.len() == axes.places.len() => {
                Shape::new(axes.arrange::<Dim>(dims, Some(Size::new(1))))
            }
            _ => Shape::UNKNOWN,
        }
    }

    /// A constant in the inner layout. For `Axes`, it may have a lower rank, and broadcast.
    pub(super) fn inner_tensor(&self, tensor: &Tensor) -> Option<Tensor> {
        let axes = match self {
            Change::Sizes { inner, .. } => return tensor.reshape(&Shape::of_sizes(inner).to_known()?).ok(),
            Change::Axes(axes) => axes,
        };
        let outer = [&vec![1; axes.places.len().checked_sub(tensor.rank())?], tensor.dims()].concat();
        let wide_places =
            axes.places.iter().zip(&outer).filter(|(_, size)| **size != 1).map(|(place, _)| place);
        if tensor.is_splat() || wide_places.is_sorted() {
            return tensor.reshape(&axes.arrange(&outer, 1)).ok();
        }
        let node = Node::new("Transpose", []).with_attr("T", tensor.dtype());
        let operands = [tensor.reshape(&outer).ok()?, axes_tensor(&inverse(&axes.places))];
        ops::evaluate(&node.with_results([Type::of(tensor.dtype())]), &operands).ok()?.pop()
    }
}

impl Axes {
    pub(super) fn inner_rank(&self) -> usize {
        self.places.len() + usize::from(self.unit.is_some())
    }

    /// Puts an item for each outer axis into the inner order.
    pub(super) fn arrange<T: Clone>(&self, items: &[T], for_unit: T) -> Vec<T> {
        let mut arranged = vec![for_unit; self.inner_rank()];
        self.places.iter().zip(items).for_each(|(&place, item)| arranged[place] = item.clone());
        arranged
    }

    /// Whether the last `count` outer axes are also the last inner ones.
    pub(super) fn keeps_last(&self, count: usize) -> bool {
        self.places.iter().rev().take(count).copied().eq((0..self.inner_rank()).rev().take(count))
    }

    /// Whether both layouts are the same once these inner axes are gone.
    pub(super) fn agree_without(&self, gone: &[usize]) -> bool {
        self.unit.is_none_or(|unit| gone.contains(&unit))
            && self.places.iter().filter(|place| !gone.contains(place)).is_sorted()
    }
}
