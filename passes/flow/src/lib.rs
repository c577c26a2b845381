//! Passes that change a graph's structure: calls, branches, loops and where it begins and ends.

mod callee;
mod expand;
mod inline_calls;
mod site;

pub use inline_calls::inline_calls;
