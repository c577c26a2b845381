//! TensorFlow's ops: signatures, type rules, effects and lowerings.

pub mod signature;
pub mod views;

pub use signature::{Signature, attr, signature};
