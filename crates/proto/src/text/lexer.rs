//! The words, punctuation and string literals of the text form.

use crate::SyntaxError;

pub(super) type Result<T> = std::result::Result<T, SyntaxError>;

pub(super) struct Lexer<'a> {
    source: &'a [u8],
    /// Always at the start of a token, or at the end.
    offset: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a [u8]) -> Self {
        let mut lexer = Self { source, offset: 0 };
        lexer.skip_blanks();
        lexer
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.source.get(self.offset).copied()
    }

    pub(super) fn error_at(&self, offset: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError::at(self.source, offset, message.into())
    }

    pub(super) fn expected(&self, what: &str) -> SyntaxError {
        let found = match (self.peek(), self.peek_word()) {
            (None, _) => "the end of the file".to_owned(),
            (Some(b'"' | b'\''), _) => "a string".to_owned(),
            (Some(byte), "") => format!("`{}`", byte.escape_ascii()),
            (_, word) => format!("`{word:.40}`"),
        };
        self.error_at(self.offset, format!("expected {what}, found {found}"))
    }

    pub(super) fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        if found {
            self.offset += 1;
            self.skip_blanks();
        }
        found
    }

    pub(super) fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", punctuation as char))) }
    }

    /// A name, a type URL or an unsigned number, as `convert` understands it.
    pub(super) fn word<T>(&mut self, what: &str, convert: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let word = self.peek_word();
        let value = Some(word).filter(|word| !word.is_empty()).and_then(convert);
        let value = value.ok_or_else(|| self.expected(what))?;
        self.offset += word.len();
        self.skip_blanks();
        Ok(value)
    }

    fn peek_word(&self) -> &'a str {
        let rest = &self.source[self.offset..];
        let numeric = matches!(rest.first(), Some(b'0'..=b'9' | b'.'));
        let belongs = |(index, byte): &(usize, &u8)| match byte {
            b'+' | b'-' => numeric && matches!(rest[index - 1], b'e' | b'E'),
            _ => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'/'),
        };
        let length = rest.iter().enumerate().take_while(belongs).count();
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }

    /// Appends the bytes of a string literal, and of any that directly follow it.
    pub(super) fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(self.expected("a quoted string"));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            let start = self.offset;
            self.offset += 1;
            loop {
                match self.peek() {
                    None | Some(b'\n') => return Err(self.error_at(start, "this string is never closed")),
                    Some(byte) if byte == quote => break,
                    Some(b'\\') => self.escape(out)?,
                    Some(byte) => {
                        out.push(byte);
                        self.offset += 1;
                    }
                }
            }
            self.eat(quote);
        }
        Ok(())
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let start = self.offset;
        self.offset += 1;
        let Some(letter) = self.peek() else { return Ok(()) };
        self.offset += usize::from(!letter.is_ascii_digit());
        let byte = match letter {
            b'0'..=b'9' => self.digits(8, 1, 3).and_then(|value| u8::try_from(value).ok()),
            b'x' | b'X' => self.digits(16, 1, 2).map(|value| value as u8),
            b'u' | b'U' => {
                let count = if letter == b'u' { 4 } else { 8 };
                if let Some(character) = self.digits(16, count, count).and_then(char::from_u32) {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    return Ok(());
                }
                None
            }
            b'a' => Some(0x07),
            b'b' => Some(0x08),
            b't' => Some(b'\t'),
            b'n' => Some(b'\n'),
            b'v' => Some(0x0b),
            b'f' => Some(0x0c),
            b'r' => Some(b'\r'),
            b'\\' | b'\'' | b'"' | b'?' => Some(letter),
            _ => None,
        };
        out.push(byte.ok_or_else(|| self.error_at(start, "this is not a valid escape"))?);
        Ok(())
    }

    fn digits(&mut self, radix: u32, fewest: usize, most: usize) -> Option<u32> {
        let rest = self.source[self.offset..].iter().take(most);
        let digits = rest.map_while(|&byte| char::from(byte).to_digit(radix));
        let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
        self.offset += count;
        (count >= fewest).then_some(value)
    }

    fn skip_blanks(&mut self) {
        let mut in_comment = false;
        while let Some(byte) = self.peek() {
            in_comment = byte == b'#' || in_comment && byte != b'\n';
            if !in_comment && !byte.is_ascii_whitespace() {
                break;
            }
            self.offset += 1;
        }
    }
}
