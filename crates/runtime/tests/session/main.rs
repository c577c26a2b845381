//! The CPU backend through its public API.

mod flow;
mod recorded;
mod regions;
