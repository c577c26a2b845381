//! Protobuf's JSON form, as `google.protobuf.json_format` reads and writes it.

mod parse;
mod print;

pub use parse::to_binary;
pub use print::from_binary;
