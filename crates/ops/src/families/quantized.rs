//! Quantized arithmetic.
