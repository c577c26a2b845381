//! Runs a module, on generated kernels and the interpreter.
//!
//! The stretches of a graph that only compute become *regions*. Each is lowered, fused and built when it is first
//! called. The interpreter runs what is left, which is state and control flow, and calls the regions.

mod engine;
mod native;
mod partition;
mod region;
mod session;
mod stage;
mod whole;

pub use native::{KernelProfile, Limits, Profile};
pub use session::{Backend, Options, Session};
