//! Fusion, memory planning and native kernels for programs of primitives.
