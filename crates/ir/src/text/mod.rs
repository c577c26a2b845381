//! The readable form of a module, kept in `.rg` files. `docs/rg.md` describes it.
//!
//! ```text
//! graph @scale(%x: f32[?, 8]) {
//!   %four = Const {value = 4.0} : f32[]
//!   %quarter = RealDiv(%x, %four) : f32[?, 8]
//!   fetch %quarter
//! }
//! ```

mod attr;
mod complete;
mod encoding;
mod link;
mod parse;
mod print;
mod scan;
mod tensor;
#[cfg(test)]
mod tests;
mod types;

#[doc(hidden)]
pub use encoding::plain_utf8;
pub use parse::{is_text_form, parse};
pub use print::{Mark, print, print_attr, print_node, show_node};

use crate::Versions;

/// The version of the text form that is written, and the newest that is read.
const FORMAT_VERSION: u32 = 1;

/// What a file that states no versions declares: those of TensorFlow 1.3, which every target reads, and
/// in which a placeholder's empty shape means a scalar.
const USUAL_VERSIONS: Versions = Versions { producer: 24, min_consumer: 0, bad_consumers: Vec::new() };

/// Writes `items` with commas between them.
fn separated<T>(out: &mut String, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut String, T)) {
    for (index, item) in items.into_iter().enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write(out, item);
    }
}
