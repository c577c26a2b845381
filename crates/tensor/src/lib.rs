//! Element types, shapes with symbolic sizes, and tensors over shared bytes.

#![warn(missing_docs)]

mod dtype;
mod element;
pub mod npz;
mod shape;
mod size;
mod tensor;

pub use bytes::Bytes;
pub use dtype::DType;
pub use element::Element;
pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};
pub use shape::{Dim, Shape};
pub use size::{Atom, Size, Symbol, Term};
pub use tensor::{MAX_DENSE_BYTES, MAX_RANK, Tensor, TensorError, element_count};
