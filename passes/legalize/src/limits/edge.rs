//! The kinds of value at which kernels of different releases part ways.

use std::fmt;

use regraft_pass::prelude::*;

/// A kind of value that ordinary data lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Edge {
    /// Not a number.
    Nan,
    /// Either infinity.
    Infinity,
    /// Zero.
    Zero,
    /// A finite float of 10 or more in size.
    Large,
    /// An integer in the outer half of its type's range, so that a sum of two may overflow.
    Extreme,
    /// Values that have no short description.
    Some,
}

impl Edge {
    const ALL: [Edge; 6] = [Edge::Zero, Edge::Nan, Edge::Infinity, Edge::Large, Edge::Extreme, Edge::Some];

    /// Its word in the record.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Edge::Nan => "nan",
            Edge::Infinity => "infinity",
            Edge::Zero => "zero",
            Edge::Large => "large",
            Edge::Extreme => "extreme",
            Edge::Some => "some-values",
        }
    }

    pub(super) fn from_word(word: &str) -> Option<Edge> {
        Edge::ALL.into_iter().find(|edge| edge.word() == word)
    }

    /// Whether a value has such an element; `None` if only a run can tell.
    pub(super) fn is_in(self, graph: &Graph, value: Value) -> Option<bool> {
        let dtype = graph.ty(value).dtype;
        let can_hold = match self {
            Edge::Extreme => dtype.is_integer(),
            Edge::Some => true,
            _ => dtype.is_float() || dtype.is_complex(),
        };
        if !can_hold {
            return Some(false);
        }
        let tensor = graph.constant(value)?;
        self.is_among(&tensor.single().unwrap_or_else(|| tensor.clone()))
    }

    fn is_among(self, tensor: &Tensor) -> Option<bool> {
        let any = |is_edge: &dyn Fn(f64) -> bool| Some(parts(tensor)?.into_iter().any(is_edge));
        match self {
            Edge::Nan => any(&f64::is_nan),
            Edge::Infinity => any(&f64::is_infinite),
            Edge::Zero => any(&|x| x == 0.0),
            Edge::Large => any(&|x| x.is_finite() && x.abs() >= 10.0),
            Edge::Extreme => {
                let (_, most) = tensor.dtype().integer_range()?;
                any(&|x| x.abs() * 2.0 >= most as f64)
            }
            Edge::Some => Some(true),
        }
    }
}

/// The real numbers that a tensor is made of.
fn parts(tensor: &Tensor) -> Option<Vec<f64>> {
    let part = match tensor.dtype() {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        _ => return tensor.to_f64s().ok(),
    };
    Tensor::from_bytes(part, &[tensor.len() * 2], tensor.bytes().ok()?).ok()?.to_f64s().ok()
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Edge::Nan => "a NaN",
            Edge::Infinity => "an infinity",
            Edge::Zero => "a zero",
            Edge::Large => "large values",
            Edge::Extreme => "integers near the end of their range",
            Edge::Some => "some values",
        })
    }
}
