//! Passes that turn a graph for training, with its variables and flags, into one for inference.

mod draft;
mod freeze;
mod handles;
mod promotion;
mod references;
mod state_to_io;
mod timing;
mod training_flags;
mod unfreeze;

pub use references::resource_to_ref;
pub use training_flags::is_training_flag;
