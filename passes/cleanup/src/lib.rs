//! Passes that remove what a graph does not need.

mod carried;
mod cse;
mod dce;
mod prune_controls;
mod remove_identities;
mod strip_devices;
mod strip_training;

pub use carried::follows_reference;
pub use dce::{dce, unlisted_table_initializers};
