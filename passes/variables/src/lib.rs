//! Passes that turn a graph for training, with its variables and flags, into one for inference.

mod freeze;
mod handles;
mod training_flags;

pub use training_flags::is_training_flag;
