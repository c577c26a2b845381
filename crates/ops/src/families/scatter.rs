//! Ops that write rows or slices into a tensor.
