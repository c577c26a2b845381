//! Runs a module, on generated kernels and the interpreter.
