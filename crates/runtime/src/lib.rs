//! Runs a module, on generated kernels and the interpreter.
//!
//! The stretches of a graph that only compute become *regions*. Each is lowered, fused and built when it is first
//! called. The interpreter runs what is left, which is state and control flow, and calls the regions.

#![warn(missing_docs)]

mod adapter;
mod cache;
mod device;
mod engine;
#[cfg(feature = "gpu")]
mod gpu;
mod native;
mod partition;
mod profile;
mod region;
mod session;
mod stage;
mod standalone;
#[cfg(test)]
mod tests;
mod whole;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use adapter::Adapter;
pub use native::Limits;
pub use profile::{KernelProfile, Profile};
pub use regraft_codegen::cpu::Isa;
pub use regraft_codegen::standalone::{Bundle, Prefix};
pub use session::{Backend, Options, Session};
pub use standalone::{Emit, bundle};

/// Takes the lock even if a thread has panicked with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
