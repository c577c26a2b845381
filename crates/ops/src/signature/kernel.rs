//! What a release's kernels accept.

use regraft_ir::{Attr, Attrs};
use regraft_tensor::DType;

use super::Signature;

/// The types that a kernel takes for one attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeSet {
    /// A type attribute, or a list of types of which each must be in the set.
    pub attr: &'static str,
    /// The types.
    pub types: Vec<DType>,
}

impl Signature {
    /// Whether a kernel of this op serves a node with these attributes.
    pub fn serves(&self, kernel: &[TypeSet], attrs: &Attrs) -> bool {
        kernel.iter().all(|set| self.value(attrs, set.attr).is_some_and(|value| set.admits(value)))
    }
}

impl TypeSet {
    /// Whether it has a type, or each of a list. One that a function leaves to its caller passes.
    pub fn admits(&self, value: &Attr) -> bool {
        match value {
            Attr::List(items) => items.iter().all(|item| self.admits(item)),
            _ => value.to().is_none_or(|dtype| self.types.contains(&dtype)),
        }
    }
}
