//! Builds, caches, loads and runs a program's generated kernels.

mod cache;
mod driver;
mod executable;
pub(crate) mod host;
mod limits;
mod memory;
mod pool;
mod profile;
#[cfg(test)]
mod tests;
mod toolchain;
mod weights;

pub(crate) use executable::{Executable, Failure};
pub use limits::Limits;
pub(crate) use pool::Pool;
pub use profile::{KernelProfile, Profile};
pub(crate) use toolchain::Toolchain;
