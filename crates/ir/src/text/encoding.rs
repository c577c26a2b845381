//! Text as editors and shells save it.

use std::borrow::Cow;

/// The same text in UTF-8 and without a byte order mark. A mark tells UTF-16, as PowerShell writes it. Other bytes stay
/// as they are.
pub fn plain_utf8(bytes: &[u8]) -> Result<Cow<'_, [u8]>, &'static str> {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return Ok(rest.into()),
    };
    let (pairs, rest) = bytes[2..].as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| rest.is_empty())
        .map(|text| text.into_bytes().into())
        .ok_or("its UTF-16 text is damaged")
}
