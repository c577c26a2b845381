//! Golden-file tests and random graphs for passes, and TensorFlow's recorded results for ops.

#![warn(missing_docs)]

pub mod golden;
pub mod random;
pub mod recorded;
