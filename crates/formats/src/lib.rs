//! TensorFlow's files, to and from the IR.
