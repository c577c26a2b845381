//! Legalization that looks at more than one node.

pub(crate) mod keyed_results;
