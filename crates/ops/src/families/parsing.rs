//! Ops that read tensors out of records and text.
