//! Golden-file tests for passes.

pub mod recorded;
