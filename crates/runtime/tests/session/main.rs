//! The CPU backend through its public API.

#[cfg(feature = "gpu")]
mod adapter;
mod flow;
mod recorded;
mod regions;
