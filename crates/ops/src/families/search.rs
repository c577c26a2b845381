//! Ops that find, count and order elements.
