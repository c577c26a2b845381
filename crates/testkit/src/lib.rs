//! Golden-file tests and random graphs for passes, and TensorFlow's recorded results for ops.

pub mod golden;
pub mod random;
pub mod recorded;
