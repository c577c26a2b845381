//! Protobuf's text form, as in `.pbtxt` files.

mod lexer;
mod parse;
mod print;

pub use parse::to_binary;
pub use print::from_binary;
