//! Generators, recorders and the benchmark.

fn main() {}
