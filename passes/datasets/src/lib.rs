//! Passes on tf.data pipelines, and the analysis of which files one reads.

mod files;
mod fuse;
mod move_paths;
pub mod paths;
mod pin_seeds;
mod splits;

pub use files::{Files, Place};
pub use pin_seeds::seeds;
