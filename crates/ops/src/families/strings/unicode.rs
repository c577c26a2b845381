//! Between encoded text and code points.

use regraft_ir::Node;
use regraft_tensor::{Shape, Tensor};

use super::{elementwise, rewrite};
use crate::families::checked::{Results, Texts, index_vector, quoted, ranked, setting, split_rows};
use crate::families::vector;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "UnicodeDecode" | "UnicodeDecodeWithOffsets" => OpSpec::computed(decode).shapes(|_| Ok(vec![Shape::of_rank(1); 3]));
    "UnicodeEncode" => OpSpec::computed(encode).shapes(vector);
    "UnicodeTranscode" => elementwise(transcode);
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    /// A byte is a code point, up to this one.
    Bytes(u8),
    /// UTF-16 or UTF-32. Without an order, a mark at the start gives it.
    Wide {
        width: usize,
        is_big_endian: Option<bool>,
    },
}

impl Encoding {
    fn of(node: &Node, attribute: &str) -> Lowered<Encoding> {
        let name: &str = setting(node, attribute)?;
        let wide = |width, is_big_endian| Encoding::Wide { width, is_big_endian };
        Ok(match &*name.replace(['-', '_', ' '], "").to_ascii_lowercase() {
            "utf8" => Encoding::Utf8,
            "ascii" | "usascii" => Encoding::Bytes(0x7f),
            "latin1" | "iso88591" => Encoding::Bytes(0xff),
            "utf16" => wide(2, None),
            "utf16be" => wide(2, Some(true)),
            "utf16le" => wide(2, Some(false)),
            "utf32" => wide(4, None),
            "utf32be" => wide(4, Some(true)),
            "utf32le" => wide(4, Some(false)),
            _ => {
                let known = "UTF-8, UTF-16, UTF-32, ASCII and Latin-1";
                return Err(LowerError::Unsupported(format!("the encodings are {known}, not {name:?}")));
            }
        })
    }

    /// Each character, or `None` for a malformed sequence, with the position of its first byte.
    fn read(self, text: &[u8], visit: &mut dyn FnMut(usize, Option<char>)) {
        match self {
            Encoding::Utf8 => {
                let mut start = 0;
                for chunk in text.utf8_chunks() {
                    chunk.valid().char_indices().for_each(|(at, c)| visit(start + at, Some(c)));
                    if !chunk.invalid().is_empty() {
                        visit(start + chunk.valid().len(), None);
                    }
                    start += chunk.valid().len() + chunk.invalid().len();
                }
            }
            Encoding::Bytes(last) => {
                text.iter()
                    .enumerate()
                    .for_each(|(at, &byte)| visit(at, (byte <= last).then_some(byte.into())));
            }
            Encoding::Wide { width, is_big_endian } => read_wide(text, width, is_big_endian, visit),
        }
    }

    fn write(self, code: u32, out: &mut Vec<u8>) {
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        match self {
            Encoding::Wide { width: 2, .. } => {
                out.extend(character.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_be_bytes()));
            }
            Encoding::Wide { .. } => out.extend(u32::from(character).to_be_bytes()),
            _ => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

fn read_wide(
    text: &[u8],
    width: usize,
    is_big_endian: Option<bool>,
    visit: &mut dyn FnMut(usize, Option<char>),
) {
    let unit = |at: usize, is_big_endian: bool| {
        let (bytes, push) = (text.get(at..at + width)?.iter(), |unit, &byte| (unit << 8) | u32::from(byte));
        Some(if is_big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    };
    let marked =
        [true, false].into_iter().find(|&order| is_big_endian.is_none() && unit(0, order) == Some(0xfeff));
    let order = is_big_endian.or(marked).unwrap_or(true);
    // The mark counts as a part of the first character.
    let (mut start, mut at) = (0, if marked.is_some() { width } else { 0 });
    while at < text.len() {
        let (code, units) = match (width, unit(at, order), unit(at + width, order)) {
            (2, Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) => {
                (Some(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)), 2)
            }
            (2, Some(0xd800..0xdc00), None) => (None, 2),
            (_, code, _) => (code, 1),
        };
        visit(start, code.and_then(char::from_u32));
        at += units * width;
        start = at;
    }
}

/// What becomes of malformed text.
struct Errors {
    is_strict: bool,
    replacement: Option<u32>,
    replaces_controls: bool,
    /// Whether a strict op rejects the controls that it would replace.
    controls_are_malformed: bool,
}

impl Errors {
    fn of(node: &Node) -> Lowered<Errors> {
        let (policy, code) = (setting::<&str>(node, "errors")?, setting::<i64>(node, "replacement_char")?);
        ensure!((0..=0x10ffff).contains(&code), "`replacement_char` is not a code point: {code}");
        Ok(Errors {
            is_strict: policy == "strict",
            replacement: (policy != "ignore").then_some(code as u32),
            replaces_controls: node.op != "UnicodeEncode" && setting(node, "replace_control_characters")?,
            controls_are_malformed: node.op == "UnicodeTranscode",
        })
    }

    fn read(&self, encoding: Encoding, text: &[u8], mut visit: impl FnMut(usize, u32)) -> Lowered<()> {
        let mut is_malformed = false;
        encoding.read(text, &mut |at, character| {
            let kept = character.filter(|&c| !self.replaces_controls || c >= ' ');
            is_malformed |= character.is_none() || (kept.is_none() && self.controls_are_malformed);
            if let Some(code) = kept.map(u32::from).or(self.replacement) {
                visit(at, code);
            }
        });
        ensure!(!(self.is_strict && is_malformed), "{} is malformed in its encoding", quoted(text));
        Ok(())
    }
}

fn decode(node: &Node, operands: &[Tensor]) -> Results {
    let (encoding, errors) = (Encoding::of(node, "input_encoding")?, Errors::of(node)?);
    let (mut splits, mut codes, mut starts) = (vec![0], Vec::new(), Vec::new());
    let has_offsets = node.op == "UnicodeDecodeWithOffsets";
    for text in operands[0].strings()?.iter() {
        errors.read(encoding, text, |at, code| {
            codes.push(code as i32);
            starts.extend(has_offsets.then_some(at as i64));
        })?;
        splits.push(codes.len());
    }
    let results = [index_vector(setting(node, "Tsplits")?, splits)?, Tensor::vector(codes)];
    Ok(results.into_iter().chain(has_offsets.then(|| Tensor::vector(starts))).collect())
}

fn transcode(node: &Node, operands: &[Tensor]) -> Results {
    let (from, to) = (Encoding::of(node, "input_encoding")?, Encoding::of(node, "output_encoding")?);
    let errors = Errors::of(node)?;
    rewrite(&operands[0], |text, out| errors.read(from, text, |_, code| to.write(code, out)))
}

fn encode(node: &Node, operands: &[Tensor]) -> Results {
    let (encoding, errors) = (Encoding::of(node, "output_encoding")?, Errors::of(node)?);
    let codes = ranked(&operands[0], 1, "input_values")?.values::<i32>()?;
    let (rows, mut texts) =
        (split_rows(ranked(&operands[1], 1, "input_splits")?, codes.len())?, Texts::default());
    for row in &rows {
        for &code in &codes[row.clone()] {
            let valid = char::from_u32(code as u32).map(u32::from);
            ensure!(valid.is_some() || !errors.is_strict, "{code} is not a character");
            if let Some(written) = valid.or(errors.replacement) {
                encoding.write(written, &mut texts.bytes);
            }
        }
        texts.end();
    }
    Ok(vec![texts.into_tensor(&[rows.len()])?])
}
