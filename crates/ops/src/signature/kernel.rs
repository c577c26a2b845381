//! What a release's CPU kernels accept.

use regraft_tensor::DType;

/// The types that a kernel takes for one attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeSet {
    /// A type attribute, or a list of types of which each must be in the set.
    pub attr: &'static str,
    /// The types.
    pub types: Vec<DType>,
}
