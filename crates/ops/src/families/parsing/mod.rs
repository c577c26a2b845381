//! Ops that read tensors out of records.

mod column;
mod csv;
mod example;
mod raw;
mod sequence;
mod wire;

use regraft_tensor::{Dim, Shape};

/// A shape with more axes, if both ranks are known.
fn extended(front: &Shape, back: Option<&[Dim]>) -> Shape {
    front.dims().zip(back).map_or(Shape::UNKNOWN, |(front, back)| Shape::new([front, back].concat()))
}
