//! Passes that make a graph legal on a given TensorFlow release.
