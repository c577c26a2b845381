use prost::Name;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::lexer::{Lexer, Result};
use crate::schema::{self, Assigned};
use crate::{MAX_DEPTH, scalar, wire};

/// Translates the text form of an `M` to its binary form.
pub fn to_binary<M: Name>(source: &[u8]) -> Result<Vec<u8>> {
    let mut parser = Parser { lexer: Lexer::new(crate::without_byte_order_mark(source)), depth: 0 };
    let mut out = Vec::new();
    parser.fields(&schema::descriptor::<M>(), None, &mut out)?;
    Ok(out)
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    depth: usize,
}

impl Parser<'_> {
    /// Reads fields up to the bracket `close`, or for `None` to the end of the file.
    fn fields(&mut self, message: &MessageDescriptor, close: Option<u8>, out: &mut Vec<u8>) -> Result<()> {
        let mut assigned = Assigned::default();
        while self.lexer.peek() != close {
            if schema::is_any(message) && self.lexer.eat(b'[') {
                self.expanded_any(out)?;
            } else {
                let start = self.lexer.offset();
                let what = if close.is_some() { "a field or a closing bracket" } else { "a field" };
                let field = schema::field(message, self.lexer.word(what, Some)?)
                    .and_then(|field| assigned.add(&field).map(|()| field))
                    .map_err(|message| self.lexer.error_at(start, message))?;
                self.values(&field, out)?;
            }
            if !self.lexer.eat(b',') {
                self.lexer.eat(b';');
            }
        }
        Ok(())
    }

    /// `[type.googleapis.com/tensorflow.AssetFileDef] { .. }`, after the opening bracket.
    fn expanded_any(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let start = self.lexer.offset();
        let url = self.lexer.word("a type URL", Some)?;
        let payload = schema::any_payload(url).map_err(|message| self.lexer.error_at(start, message))?;
        self.lexer.expect(b']')?;
        self.lexer.eat(b':');
        scalar::put_bytes(out, 1, url.as_bytes());
        self.message(2, &payload, out)
    }

    /// What follows a field's name: one value, or a list of them.
    fn values(&mut self, field: &FieldDescriptor, out: &mut Vec<u8>) -> Result<()> {
        let kind = field.kind();
        if !self.lexer.eat(b':') && kind.as_message().is_none() {
            return Err(self.lexer.expected("`:`"));
        }
        if !((field.is_list() || field.is_map()) && self.lexer.eat(b'[')) {
            return self.value(field.number(), &kind, out);
        }
        while !self.lexer.eat(b']') {
            self.value(field.number(), &kind, out)?;
            if self.lexer.peek() != Some(b']') {
                self.lexer.expect(b',')?;
            }
        }
        Ok(())
    }

    fn message(&mut self, number: u32, message: &MessageDescriptor, out: &mut Vec<u8>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            let message = format!("messages nest more than {MAX_DEPTH} deep");
            return Err(self.lexer.error_at(self.lexer.offset(), message));
        }
        let close = if self.lexer.eat(b'<') { b'>' } else { self.lexer.expect(b'{').map(|()| b'}')? };
        self.depth += 1;
        wire::delimited(out, number, |out| self.fields(message, Some(close), out))?;
        self.depth -= 1;
        self.lexer.expect(close)
    }

    fn value(&mut self, number: u32, kind: &Kind, out: &mut Vec<u8>) -> Result<()> {
        let start = self.lexer.offset();
        let named = self.lexer.peek().is_some_and(|byte| byte.is_ascii_alphabetic());
        let integer = match kind {
            Kind::Message(message) => return self.message(number, message, out),
            Kind::String | Kind::Bytes => {
                return wire::delimited(out, number, |out| {
                    let from = out.len();
                    self.lexer.string(out)?;
                    if *kind == Kind::String && str::from_utf8(&out[from..]).is_err() {
                        return Err(self.lexer.error_at(start, "this string is not valid UTF-8"));
                    }
                    Ok(())
                });
            }
            Kind::Float | Kind::Double => {
                let negative = self.lexer.eat(b'-');
                let magnitude = self.lexer.word("a number", parse_float)?;
                scalar::put_float(out, number, kind, if negative { -magnitude } else { magnitude });
                return Ok(());
            }
            Kind::Bool => Ok(self.lexer.word("`true` or `false`", parse_bool)?.into()),
            Kind::Enum(values) if named => {
                schema::enum_value(values, self.lexer.word("a name", Some)?).map(i128::from)
            }
            _ => {
                let sign = if self.lexer.eat(b'-') { -1 } else { 1 };
                let what = if kind.as_enum().is_some() { "a name without quotes" } else { "an integer" };
                Ok(sign * self.lexer.word(what, parse_integer)?)
            }
        };
        let written = integer.and_then(|integer| scalar::put_integer(out, number, kind, integer));
        written.map_err(|message| self.lexer.error_at(start, message))
    }
}

fn parse_bool(word: &str) -> Option<bool> {
    match word {
        "true" | "True" | "t" | "1" => Some(true),
        "false" | "False" | "f" | "0" => Some(false),
        _ => None,
    }
}

fn parse_integer(word: &str) -> Option<i128> {
    match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => i128::from_str_radix(&word[2..], 16),
        [b'0', _, ..] => i128::from_str_radix(word, 8),
        _ => word.parse(),
    }
    .ok()
}

/// Rust's syntax, which has `inf`, `infinity` and `nan` too, with C's optional `f` suffix.
fn parse_float(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| word.strip_suffix(['f', 'F'])?.parse().ok())
}
