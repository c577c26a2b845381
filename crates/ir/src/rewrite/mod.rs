//! Editing: a [`Patch`] stages an [`Edit`], and the [`Rewriter`] applies it whole or not at all.

mod anchors;
mod patch;
mod rewriter;
#[cfg(test)]
mod tests;
mod validate;

pub use patch::{Accuracy, Edit, Patch};
pub use rewriter::{Change, Rewriter};
