use std::fmt;
use std::sync::Arc;

use regraft_tensor::{DType, Dim, Shape, Tensor};

/// What is known of a value before the graph runs. Every part holds in every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// [`DType::Unknown`] only for the results of ops that have no signature.
    pub dtype: DType,
    /// Whether the value is a reference to a variable, as in `float_ref`.
    pub is_ref: bool,
    /// Equal symbols within one graph are equal sizes.
    pub shape: Shape,
    /// What a resource or variant handle holds.
    pub held: Option<Arc<[Type]>>,
    /// The elements of a small integer tensor in row-major order, where some of them are known.
    pub elements: Option<Arc<[Dim]>>,
}

impl Type {
    /// The type of which nothing is known.
    pub const UNKNOWN: Type = Type::of(DType::Unknown);

    /// An element type with an unknown shape.
    pub const fn of(dtype: DType) -> Type {
        Type::new(dtype, Shape::UNKNOWN)
    }

    /// An element type and a shape.
    pub const fn new(dtype: DType, shape: Shape) -> Type {
        Type { dtype, is_ref: false, shape, held: None, elements: None }
    }

    /// The element type and shape of a tensor.
    pub fn of_tensor(tensor: &Tensor) -> Type {
        Type::new(tensor.dtype(), tensor.shape())
    }
}

/// `f32[n0, 8]`, `&f32[3]` for a reference, `resource[]<f32[3]>` for a handle.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", if self.is_ref { "&" } else { "" }, self.dtype, self.shape)?;
        if let Some(held) = &self.held {
            write!(f, "<{}>", held.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))?;
        }
        Ok(())
    }
}
