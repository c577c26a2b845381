//! The closed set of primitives that carries every op, and their interpreter.
//!
//! A [`Builder`] makes a [`Program`]: straight-line SSA over tensors of known rank whose sizes may be
//! symbolic, with branches and loops as nested programs. The interpreter, the constant folder and each
//! code generator implement [`Prim`] once, and know nothing of TensorFlow's ops.

#![warn(missing_docs)]

mod builder;
mod error;
mod interpret;
mod loops;
mod prim;
mod program;

pub use builder::{Builder, Folding, MAX_TRACKED_ELEMENTS};
pub use error::{Error, Result};
pub use interpret::flush_subnormals;
pub use prim::{BinaryOp, Comparison, Extreme, Padding, Prim, ReduceOp, SliceAxis, UnaryOp, WindowAxis};
pub use program::{Bindings, Condition, Dims, Instruction, Origin, Program, Requirement, Type, Value};
