//! Decoding of sound, and its features.
