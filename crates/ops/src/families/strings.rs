//! Ops on strings, and hashes.
