//! Runs a program's generated WGSL through `wgpu`.

mod adapters;
mod context;
mod executable;
mod memory;
mod pipeline;
mod recorder;
mod tuning;

pub(crate) use adapters::adapters;
pub(crate) use context::GpuDevice;
