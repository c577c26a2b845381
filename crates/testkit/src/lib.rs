//! Golden-file tests for passes.

pub mod golden;
pub mod recorded;
