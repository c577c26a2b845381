//! Decoding of image files.
