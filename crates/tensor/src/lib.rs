//! Element types, shapes with symbolic sizes, and tensors over shared bytes.
