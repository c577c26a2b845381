//! Ops that choose among boxes.
