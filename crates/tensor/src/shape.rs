use std::fmt;
use std::sync::Arc;

use crate::Size;

/// One axis of a [`Shape`]: a known or symbolic size, or `None` when nothing is known.
pub type Dim = Option<Size>;

/// What is known of a tensor's shape. The default knows nothing, not even the rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(Option<Arc<[Dim]>>);

impl Shape {
    /// A shape of unknown rank.
    pub const UNKNOWN: Shape = Shape(None);

    /// A shape of known rank.
    pub fn new(dims: impl IntoIterator<Item = Dim>) -> Shape {
        Shape(Some(dims.into_iter().collect()))
    }

    /// The shape of rank 0.
    pub fn scalar() -> Shape {
        Shape::new([])
    }

    /// A shape of this rank whose sizes are unknown.
    pub fn of_rank(rank: usize) -> Shape {
        Shape::new(std::iter::repeat_n(None, rank))
    }

    /// A fully known shape.
    pub fn known(dims: &[usize]) -> Shape {
        Shape::new(dims.iter().map(|&dim| Some(Size::from(dim))))
    }

    /// A shape whose every size is known or symbolic.
    pub fn of_sizes(sizes: &[Size]) -> Shape {
        Shape::new(sizes.iter().cloned().map(Some))
    }

    /// The axes, if the rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.0.as_deref()
    }

    /// The number of axes, if known.
    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    /// The size of one axis, if there is such an axis and it is known or symbolic.
    pub fn size(&self, axis: usize) -> Option<&Size> {
        self.dims()?.get(axis)?.as_ref()
    }

    /// The sizes, if each is known or symbolic.
    pub fn to_sizes(&self) -> Option<Vec<Size>> {
        self.dims()?.iter().cloned().collect()
    }

    /// The sizes, if each is a number.
    pub fn to_known(&self) -> Option<Vec<usize>> {
        self.dims()?.iter().map(|dim| dim.as_ref()?.to_usize()).collect()
    }

    /// Whether a tensor of these sizes agrees with the rank and every numeric size.
    pub fn admits(&self, sizes: &[usize]) -> bool {
        self.is_compatible(&Shape::known(sizes))
    }

    /// Whether the ranks and numeric sizes leave room for one tensor to have both shapes.
    pub fn is_compatible(&self, other: &Shape) -> bool {
        let (Some(ours), Some(theirs)) = (self.dims(), other.dims()) else { return true };
        let number = |dim: &Dim| dim.as_ref().and_then(Size::known);
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(a, b)| number(a).zip(number(b)).is_none_or(|(a, b)| a == b))
    }

    /// What holds for a tensor that has either shape.
    pub fn join(&self, other: &Shape) -> Shape {
        match (self.dims(), other.dims()) {
            (Some(ours), Some(theirs)) if ours.len() == theirs.len() => {
                Shape::new(ours.iter().zip(theirs).map(|(a, b)| if a == b { a.clone() } else { None }))
            }
            _ => Shape::UNKNOWN,
        }
    }

    /// The same shape with its symbolic sizes unknown, as a file would state it.
    pub fn without_symbols(&self) -> Shape {
        let forget = |dim: &Dim| dim.clone().filter(|size| size.known().is_some());
        self.dims().map_or(Shape::UNKNOWN, |dims| Shape::new(dims.iter().map(forget)))
    }
}

/// `[n0, 8, ?]`, or `[*]` for an unknown rank.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(dims) = self.dims() else { return f.write_str("[*]") };
        f.write_str("[")?;
        for (axis, dim) in dims.iter().enumerate() {
            f.write_str(if axis == 0 { "" } else { ", " })?;
            match dim {
                Some(size) => write!(f, "{size}")?,
                None => f.write_str("?")?,
            }
        }
        f.write_str("]")
    }
}
