//! Passes that promote variables.
