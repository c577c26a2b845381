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
mod standalone;
mod whole;

pub use native::{KernelProfile, Limits, Profile};
pub use regraft_codegen::cpu::Isa;
pub use regraft_codegen::standalone::{Bundle, Prefix};
pub use session::{Backend, Options, Session};
pub use standalone::bundle;
