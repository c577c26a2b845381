//! Fusion, memory planning and native kernels for programs of primitives.
//!
//! [`Target::plan`] fuses a program into kernels over strided views of buffers. [`Arena`] places the buffers once a
//! run's sizes are known. [`cpu::generate`] schedules each kernel as loops and prints them as C, and the [`driver`] is
//! the C that calls them in order. [`gpu::generate`] schedules one for workgroups, and prints it as WGSL or CUDA.
//! A [`standalone`] bundle needs nothing else to run. Nothing here knows TensorFlow or the machine that it runs on.

mod access;
mod arena;
mod cost;
pub mod cpu;
pub mod driver;
mod filtering;
mod formula;
pub mod gpu;
mod kernel;
mod loops;
mod plan;
mod schedule;
mod simplify;
pub mod standalone;
mod target;
mod view;

pub use arena::Arena;
pub use plan::{Buffer, BufferId, Plan, Step, Storage};
pub use target::{Target, Unsupported};
