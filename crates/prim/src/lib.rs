//! The closed set of primitives that carries every op, and their interpreter.
