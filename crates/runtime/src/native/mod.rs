//! Builds, caches, loads and runs a program's generated kernels.

mod cache;
mod executable;
mod host;
mod memory;
mod pool;
#[cfg(test)]
mod tests;
mod toolchain;
mod weights;

pub(crate) use executable::{Executable, Failure};
pub(crate) use pool::Pool;
pub(crate) use toolchain::Toolchain;
