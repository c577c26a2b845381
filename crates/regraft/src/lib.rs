//! A compiler for TensorFlow graphs that needs no TensorFlow.
