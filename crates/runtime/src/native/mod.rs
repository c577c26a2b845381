//! Builds, caches, loads and runs a program's generated kernels on the CPU.

mod driver;
mod executable;
pub(crate) mod host;
mod limits;
mod memory;
mod pool;
mod toolchain;
mod weights;

pub(crate) use executable::Processor;
pub use limits::Limits;
#[cfg(feature = "gpu")]
pub(crate) use memory::Words;
pub(crate) use pool::Pool;
pub(crate) use toolchain::Toolchain;
