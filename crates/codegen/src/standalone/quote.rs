//! The only way by which a model's text gets into C.

/// A string literal of the same bytes, which is inert inside a comment too.
pub(super) fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        // Neither `*`, which could end a comment, nor `?`, which could start a trigraph.
        if byte.is_ascii_alphanumeric() || b" !#%&'()+,-./:;<=>[]^_`{|}~".contains(&byte) {
            literal.push(byte.into());
        } else {
            literal += &format!("\\{byte:03o}");
        }
    }
    literal + "\""
}
