//! Matching and replacing with RE2's patterns.

use std::cell::RefCell;
use std::rc::Rc;

use regex::bytes::Regex;
use regraft_ir::Node;
use regraft_tensor::{Bytes, Tensor};
use rustc_hash::FxHashMap;

use super::{elementwise, measure, re2, rewrite};
use crate::families::checked::{Results, one_string, setting};
use crate::{Lowered, register_ops};

register_ops! {
    "RegexFullMatch" | "StaticRegexFullMatch" => elementwise(full_match);
    "RegexReplace" | "StaticRegexReplace" => elementwise(replace);
}

/// A model has few patterns, but one that is fed may differ in every call.
const MAX_KEPT: usize = 64;

thread_local! {
    /// By pattern, for searches and for whole matches. Threads that share a `Regex` contend for its scratch space.
    static COMPILED: RefCell<[FxHashMap<Vec<u8>, Rc<Regex>>; 2]> = RefCell::default();
}

fn compiled(pattern: &[u8], whole: bool) -> Lowered<Rc<Regex>> {
    COMPILED.with_borrow_mut(|kept| {
        let kept = &mut kept[usize::from(whole)];
        if let Some(regex) = kept.get(pattern) {
            return Ok(regex.clone());
        }
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        let regex = Rc::new(re2::compile(pattern, whole)?);
        kept.insert(pattern.to_vec(), regex.clone());
        Ok(regex)
    })
}

/// An operand, which the static form of the op has as an attribute.
fn argument(node: &Node, operands: &[Tensor], index: usize, name: &str) -> Lowered<Bytes> {
    operands.get(index).map_or_else(|| setting(node, name), |operand| one_string(operand, name))
}

fn full_match(node: &Node, operands: &[Tensor]) -> Results {
    let regex = compiled(&argument(node, operands, 1, "pattern")?, true)?;
    measure(&operands[0], |text| Ok(regex.is_match(text)))
}

enum Piece {
    Byte(u8),
    Group(usize),
    /// A backslash before anything but a digit or a backslash. RE2 writes nothing from there on.
    Stray,
}

fn pieces(mut template: &[u8]) -> Vec<Piece> {
    let next = || {
        let (piece, rest) = match template {
            [b'\\', digit @ b'0'..=b'9', rest @ ..] => (Piece::Group(usize::from(digit - b'0')), rest),
            [b'\\', b'\\', rest @ ..] => (Piece::Byte(b'\\'), rest),
            [b'\\', rest @ ..] => (Piece::Stray, rest),
            [byte, rest @ ..] => (Piece::Byte(*byte), rest),
            [] => return None,
        };
        template = rest;
        Some(piece)
    };
    std::iter::from_fn(next).collect()
}

fn replace(node: &Node, operands: &[Tensor]) -> Results {
    let regex = compiled(&argument(node, operands, 1, "pattern")?, false)?;
    let (pieces, is_global) =
        (pieces(&argument(node, operands, 2, "rewrite")?), setting::<bool>(node, "replace_global")?);
    let groups = pieces.iter().map(|piece| if let Piece::Group(group) = piece { *group } else { 0 });
    let last_group = groups.max().unwrap_or(0);
    // TensorFlow ignores RE2's complaint about a rewrite.
    if last_group >= regex.captures_len()
        || (!is_global && pieces.iter().any(|piece| matches!(piece, Piece::Stray)))
    {
        return Ok(vec![operands[0].clone()]);
    }
    let mut groups = regex.capture_locations();
    rewrite(&operands[0], |text, out| {
        let (mut copied, mut from, mut last_end) = (0, 0, None);
        while from <= text.len() {
            let found = match last_group {
                0 => regex.find_at(text, from),
                _ => regex.captures_read_at(&mut groups, text, from),
            };
            let Some(found) = found else { break };
            if found.is_empty() && last_end == Some(found.start()) {
                from += first_character_length(&text[from..]);
                continue;
            }
            out.extend_from_slice(&text[copied..found.start()]);
            for piece in &pieces {
                match *piece {
                    Piece::Byte(byte) => out.push(byte),
                    Piece::Group(0) => out.extend_from_slice(found.as_bytes()),
                    Piece::Group(group) => {
                        out.extend_from_slice(
                            groups.get(group).map_or(&[], |(start, end)| &text[start..end]),
                        );
                    }
                    Piece::Stray => break,
                }
            }
            (copied, from, last_end) = (found.end(), found.end(), Some(found.end()));
            if !is_global {
                break;
            }
        }
        out.extend_from_slice(&text[copied..]);
        Ok(())
    })
}

/// One, if the text does not start with a character.
fn first_character_length(text: &[u8]) -> usize {
    match *text {
        // RE2 takes a surrogate for a character.
        [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
        _ => {
            let start = text[..text.len().min(4)].utf8_chunks().next();
            start.and_then(|chunk| chunk.valid().chars().next()).map_or(1, char::len_utf8)
        }
    }
}
