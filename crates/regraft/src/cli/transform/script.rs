//! The text of `--transforms`: `a b(key=value, key="x,y")`.

use std::ops::Range;

use regraft_ir::{Diagnostic, Result};

use crate::code;

/// One transform with its arguments, in which a key may be repeated.
#[derive(Debug, PartialEq)]
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: Vec<(&'a str, &'a str)>,
    /// Where its name is.
    pub(super) span: Range<usize>,
}

/// Takes all that the Graph Transform Tool does, and space in more places.
pub(super) fn parse(text: &str) -> Result<Vec<Call<'_>>> {
    let (mut scanner, mut calls) = (Scanner { text, at: 0 }, Vec::new());
    while scanner.has_more() || calls.is_empty() {
        let name = scanner.word("the name of a transform")?;
        let (span, mut arguments) = (scanner.at - name.len()..scanner.at, Vec::new());
        if scanner.eat('(') {
            while !scanner.eat(')') {
                let key = scanner.word("the name of an argument, or `)`")?;
                if !scanner.eat('=') {
                    return Err(scanner.expected("`=`"));
                }
                arguments.push((key, scanner.value()?));
                scanner.eat(',');
            }
        }
        calls.push(Call { name, arguments, span });
    }
    Ok(calls)
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn take(&mut self, mut is_wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.find(|next| !is_wanted(next)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Skips space, and the backslashes that a shell leaves at the ends of lines within single quotes.
    fn has_more(&mut self) -> bool {
        self.take(|next| next.is_whitespace() || next == '\\');
        self.at < self.text.len()
    }

    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.has_more() && self.text[self.at..].starts_with(mark);
        self.at += usize::from(is_next);
        is_next
    }

    fn word(&mut self, what: &str) -> Result<&'a str> {
        self.has_more();
        let word = self.take(|next| next.is_ascii_alphanumeric() || next == '_');
        if word.is_empty() { Err(self.expected(what)) } else { Ok(word) }
    }

    /// A backslash keeps a quote from ending the value, and stays in it.
    fn value(&mut self) -> Result<&'a str> {
        if !self.eat('"') {
            let value = self.take(|next| !next.is_whitespace() && !",()\"'\\".contains(next));
            self.take(|next| matches!(next, '"' | '\''));
            return if value.is_empty() { Err(self.expected("a value")) } else { Ok(value) };
        }
        let mut is_escaped = false;
        let value = self.take(|next| {
            let was_escaped = std::mem::take(&mut is_escaped);
            is_escaped = next == '\\' && !was_escaped;
            was_escaped || next != '"'
        });
        if self.take(|next| matches!(next, '"' | '\'')).is_empty() {
            return Err(self.expected("a closing `\"`"));
        }
        Ok(value)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::new(code::BAD_SCRIPT, format!("expected {what} in --transforms"))
            .showing(self.text, self.at..self.at + 1, "")
            .help("write transforms as `a b(key=value, shape=\"1,2\")`, with spaces between them")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_repeat_and_quotes_hold_commas() {
        let calls = parse("\n a\n b(op=X,op=y/z-1.0, s=\"1, \\\"2\")\\\n c()").unwrap();
        assert_eq!(calls.iter().map(|call| call.name).collect::<Vec<_>>(), ["a", "b", "c"]);
        assert_eq!(calls[1].arguments, [("op", "X"), ("op", "y/z-1.0"), ("s", "1, \\\"2")]);
    }

    #[test]
    fn what_is_unfinished_is_refused() {
        for text in ["", " ", "a(", "a(b", "a(b=", "a(b=c", "a(b=\"c)", "a,b", "a(b=c))", "é"] {
            assert_eq!(parse(text).unwrap_err().code(), code::BAD_SCRIPT, "{text}");
        }
    }
}
