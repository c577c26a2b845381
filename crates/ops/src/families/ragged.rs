//! Ragged tensors.
