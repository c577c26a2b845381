//! The smallest parts of the text form, both ways: names, strings, numbers and punctuation.

use std::cell::Cell;
use std::fmt::Write;
use std::ops::Range;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use regraft_tensor::Bytes;

use crate::{Diagnostic, Name, Result};

/// Bytes of the text.
pub(super) type Span = Range<usize>;

/// Beyond one for each byte of the text. A count in an attribute can ask for any number.
const MAX_IMPLIED_RESULTS: usize = 1 << 18;

/// Deeper than any protobuf message may nest, and shallow enough for a small stack.
const MAX_DEPTH: usize = 100;

/// A place in a text. Every method that reads first steps over blanks and comments.
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// The end of what was last read.
    end: usize,
    depth: usize,
    results_left: Cell<usize>,
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The start of `text` that can be a name without quotes.
fn bare_name(text: &str) -> &str {
    let name = prefix(text, |c| is_word_char(c) || matches!(c, '.' | '/' | '-'));
    name.split_once("//").map_or(name, |(name, _comment)| name)
}

fn prefix(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Scanner<'a> {
        let results_left = Cell::new(text.len() + MAX_IMPLIED_RESULTS);
        Scanner { text: text.strip_prefix('\u{feff}').unwrap_or(text), at: 0, end: 0, depth: 0, results_left }
    }

    /// Counts a node's results against what a text of this length may have.
    pub(super) fn has_room_for(&self, results: usize) -> bool {
        self.results_left.get().checked_sub(results).map(|left| self.results_left.set(left)).is_some()
    }

    /// The text from the next token on.
    pub(super) fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            if !rest.starts_with("//") {
                return rest;
            }
            self.at += rest.find('\n').unwrap_or(rest.len());
        }
    }

    /// Where the next token starts.
    pub(super) fn start(&mut self) -> usize {
        self.rest();
        self.at
    }

    /// What has been read since `start`.
    pub(super) fn since(&self, start: usize) -> Span {
        start..self.end
    }

    fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.end = self.at;
    }

    /// Adds a line, a column and an excerpt to an error.
    pub(super) fn locate(&self, error: Diagnostic, span: Span, label: &str) -> Diagnostic {
        error.at_span(self.text, span, label)
    }

    /// An error in text that is well formed, but makes no sense.
    pub(super) fn invalid(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.locate(Diagnostic::new(21, message), span, "")
    }

    /// An error at the next token.
    pub(super) fn expected(&mut self, what: &str) -> Diagnostic {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else {
            let error = Diagnostic::new(20, format!("expected {what}, but the file ends"));
            return self.locate(error, self.end..self.end, "").help("check that the file is whole");
        };
        let token = match bare_name(rest) {
            "" => &rest[..first.len_utf8()],
            name => &name[..name.len().min(40)],
        };
        let error = Diagnostic::new(20, format!("expected {what}, found `{token}`"));
        self.locate(error, self.at..self.at + token.len(), "")
    }

    pub(super) fn sees(&mut self, punctuation: char) -> bool {
        self.rest().starts_with(punctuation)
    }

    pub(super) fn eat(&mut self, punctuation: char) -> bool {
        let found = self.sees(punctuation);
        if found {
            self.advance(1);
        }
        found
    }

    pub(super) fn expect(&mut self, punctuation: char) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{punctuation}`"))) }
    }

    /// The letters, digits and underscores that come next, without reading them.
    pub(super) fn word(&mut self) -> &'a str {
        prefix(self.rest(), is_word_char)
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.advance(word.len());
        }
        found
    }

    /// A bare or quoted name.
    pub(super) fn name(&mut self, what: &str) -> Result<Name> {
        let start = self.start();
        if self.sees('"') {
            let bytes = self.string()?;
            let name = str::from_utf8(&bytes).map(Name::new);
            return name.map_err(|_| self.invalid(self.since(start), "a name must be valid UTF-8"));
        }
        match bare_name(self.rest()) {
            "" => Err(self.expected(what)),
            name => {
                self.advance(name.len());
                Ok(name.into())
            }
        }
    }

    /// The `:1` of `%split:1`, which nothing may part from its name.
    pub(super) fn port(&mut self) -> Result<u32> {
        match self.text.as_bytes()[self.end..] {
            [b':', b'0'..=b'9', ..] => {
                self.advance(1);
                self.integer("a result's number")
            }
            _ => Ok(0),
        }
    }

    /// Digits with an optional minus sign.
    pub(super) fn integer<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let rest = self.rest();
        let sign = usize::from(rest.starts_with('-'));
        let digits = prefix(&rest[sign..], |c| c.is_ascii_digit()).len();
        if digits == 0 {
            return Err(self.expected(what));
        }
        let (start, text) = (self.at, &rest[..sign + digits]);
        self.advance(text.len());
        text.parse().map_err(|_| self.invalid(self.since(start), format!("this is out of range for {what}")))
    }

    /// The text of a number or a boolean, if one comes next. What it means depends on its type.
    pub(super) fn number(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let mut text = prefix(rest, |c| is_word_char(c) || matches!(c, '.' | '+' | '-'));
        if let Some(bits) = rest.strip_prefix("nan(") {
            let after = bits.trim_start_matches(is_word_char);
            text = &rest[..rest.len() - after.strip_prefix(')').unwrap_or(after).len()];
        } else if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '.' | '+' | '-'))
            && !matches!(text, "true" | "false" | "nan" | "inf")
        {
            return None;
        }
        self.advance(text.len());
        Some(text)
    }

    /// A quoted string, or `base64"..."`.
    pub(super) fn string(&mut self) -> Result<Bytes> {
        let start = self.start();
        let encoded = self.eat_word("base64");
        if !self.sees('"') {
            return Err(self.expected("a string"));
        }
        let (mut bytes, mut rest) = (Vec::new(), &self.rest()[1..]);
        loop {
            let plain = prefix(rest, |c| !matches!(c, '"' | '\\' | '\n'));
            bytes.extend_from_slice(plain.as_bytes());
            rest = &rest[plain.len()..];
            let at = self.text.len() - rest.len();
            match rest.as_bytes() {
                [b'"', ..] => break self.advance(at + 1 - self.at),
                [b'\\', ..] => {
                    let (byte, length) = escaped(rest).ok_or_else(|| {
                        self.invalid(at..at + 2, "unknown escape in a string")
                            .help(r#"the escapes are \\, \", \n, \r, \t and \x with two hex digits"#)
                    })?;
                    bytes.push(byte);
                    rest = &rest[length..];
                }
                _ => return Err(self.invalid(start..at, "this string does not end on its line")),
            }
        }
        if encoded {
            let bad = |error| self.invalid(self.since(start), "this is not base64").note(format!("{error}"));
            bytes = BASE64_STANDARD.decode(bytes).map_err(bad)?;
        }
        Ok(bytes.into())
    }

    pub(super) fn sees_string(&mut self) -> bool {
        self.sees('"') || self.word() == "base64"
    }

    /// Items with commas between them, and perhaps after them, inside brackets.
    pub(super) fn list<T>(
        &mut self,
        [open, close]: [char; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        if self.depth == MAX_DEPTH {
            let message = format!("brackets are nested more than {MAX_DEPTH} deep");
            return Err(self.invalid(self.end - 1..self.end, message));
        }
        self.depth += 1;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    /// One or more items with commas between them.
    pub(super) fn series<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(',') {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// The byte that the escape at the start of `text` stands for, and the escape's length.
fn escaped(text: &str) -> Option<(u8, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    match text.as_bytes()[1..] {
        [b'n', ..] => Some((b'\n', 2)),
        [b'r', ..] => Some((b'\r', 2)),
        [b't', ..] => Some((b'\t', 2)),
        [byte @ (b'"' | b'\\'), ..] => Some((byte, 2)),
        [b'x', high, low, ..] => Some((digit(high)? * 16 + digit(low)?, 4)),
        _ => None,
    }
}

pub(super) fn write_name(out: &mut String, name: &str) {
    if !name.is_empty() && bare_name(name) == name {
        out.push_str(name)
    } else {
        write_quoted(out, name.as_bytes())
    }
}

/// Quotes text, and encodes what is mostly not text.
pub(super) fn write_string(out: &mut String, bytes: &[u8]) {
    if bytes.len() > 32 && str::from_utf8(bytes).is_err() {
        write_base64(out, bytes)
    } else {
        write_quoted(out, bytes)
    }
}

pub(super) fn write_base64(out: &mut String, bytes: &[u8]) {
    out.push_str("base64\"");
    BASE64_STANDARD.encode_string(bytes, out);
    out.push('"');
}

fn write_quoted(out: &mut String, bytes: &[u8]) {
    fn write_hex(out: &mut String, bytes: &[u8]) {
        bytes.iter().for_each(|byte| _ = write!(out, "\\x{byte:02x}"));
    }
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
                _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => out.push(c),
                _ => write_hex(out, c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        write_hex(out, chunk.invalid());
    }
    out.push('"');
}
