//! TensorFlow's wire schema, with its text and JSON forms.
//!
//! The message types are generated from `schema/` by `cargo xtask proto`. Decoding them from [`bytes::Bytes`]
//! shares the weights instead of copying them, and their maps are sorted, so encoding is repeatable.
//!
//! [`text`] and [`json`] translate to and from the *binary* form, not the generated types. A reader
//! therefore has one path for all three forms, and can walk a large graph a node at a time with [`wire`].

mod error;
pub mod json;
mod scalar;
mod schema;
pub mod text;
pub mod wire;

#[allow(clippy::all, unreachable_pub)]
mod generated {
    pub mod tensorflow {
        include!("generated/tensorflow.rs");
    }
    pub mod google {
        pub mod protobuf {
            include!("generated/google.protobuf.rs");
        }
    }
}

pub use error::SyntaxError;
pub use generated::google::protobuf::Any;
pub use generated::tensorflow::*;
pub use prost::{DecodeError, Message, Name};

/// How deep messages may nest, which is also the limit of `prost` and of TensorFlow's own parser.
const MAX_DEPTH: usize = 100;

/// Windows editors put this mark in front of UTF-8 text.
fn without_byte_order_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source)
}

#[cfg(test)]
mod tests;
