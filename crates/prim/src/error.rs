use regraft_tensor::TensorError;

use crate::Origin;

/// A result of building or running primitives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why primitives could not be built or run. The message is about the user's tensors, and names no primitive.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The [`Origin`] of the instruction that failed in a run.
    pub origin: Option<Origin>,
    /// Whether the operands may be valid, and the primitive lacks their element type.
    pub unsupported: bool,
}

impl Error {
    /// The operands are not valid.
    pub fn invalid(message: impl Into<String>) -> Error {
        Error { message: message.into(), origin: None, unsupported: false }
    }

    /// The operands may be valid, but cannot be computed with.
    pub fn unsupported(message: impl Into<String>) -> Error {
        Error { unsupported: true, ..Error::invalid(message) }
    }

    /// Sets the origin, unless a nested program did.
    pub fn at_origin(self, origin: Origin) -> Error {
        Error { origin: self.origin.or(Some(origin)), ..self }
    }
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Error {
        Error::invalid(error.to_string())
    }
}
