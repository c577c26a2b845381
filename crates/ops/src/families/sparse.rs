//! Sparse tensors and sets.
