//! Fusion, memory planning and native kernels for programs of primitives.
//!
//! [`cpu::plan`] fuses a program into kernels over strided views of buffers. [`Arena`] places the
//! buffers once a run's sizes are known. [`cpu::generate`] schedules each kernel as loops, and prints them as C.
//! The [`driver`] is the C that calls them in order, and a [`standalone`] bundle needs nothing else to run.
//! Nothing here knows TensorFlow or the machine that it runs on.

mod access;
mod arena;
mod cost;
pub mod cpu;
pub mod driver;
mod filtering;
mod formula;
mod kernel;
mod loops;
mod plan;
mod simplify;
pub mod standalone;
mod support;
mod view;

pub use arena::Arena;
pub use plan::{Buffer, BufferId, Plan, Step, Storage};
pub use support::{Unsupported, check};
