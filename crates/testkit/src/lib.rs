//! Golden-file tests for passes.
