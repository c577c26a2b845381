//! The CPU backend through its public API.

mod recorded;
mod regions;
