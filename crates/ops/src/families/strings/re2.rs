//! Translates RE2's syntax to that of the `regex` crate.
//!
//! The two look alike and differ in many details, so every literal is written as a number and every class in full.

use regex::bytes::Regex;

use crate::families::checked::quoted;
use crate::{LowerError, Lowered};

const MAX_REPEAT: u32 = 1000;

/// Surrogates and overlong or too large sequences, which RE2 takes for characters wherever any character will do.
const NEAR_CHARACTERS: &str = r"(?-u:(?:\xE0[\x80-\x9F]|\xED[\xA0-\xBF]|\xF0[\x80-\x8F][\x80-\xBF]|\xF4[\x90-\xBF][\x80-\xBF])[\x80-\xBF])";

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space",
    "upper", "word", "xdigit",
];

/// Fails with what RE2 objects to.
type Parsed<T> = Result<T, &'static str>;

/// With `whole`, the result matches only all of a text.
pub(super) fn compile(pattern: &[u8], whole: bool) -> Lowered<Regex> {
    let invalid = |why: &str| LowerError::invalid(format!("the pattern {} {why}", quoted(pattern)));
    let rest = str::from_utf8(pattern).map_err(|_| invalid("is not UTF-8"))?;
    let body = Reader { rest }.pattern().map_err(invalid)?;
    Regex::new(&if whole { format!(r"\A(?:{body})\z") } else { body }).map_err(|error| {
        let why =
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        match why.contains("Unicode property") {
            true => invalid("names an unknown class"),
            false => {
                LowerError::Unsupported(format!("the pattern {} does not compile: {why}", quoted(pattern)))
            }
        }
    })
}

fn literal(code: u32) -> String {
    // No text holds a surrogate.
    if char::from_u32(code).is_some() { format!(r"\x{{{code:x}}}") } else { "[a&&b]".to_owned() }
}

fn or_near_character(class: &str) -> String {
    format!("(?:{class}|{NEAR_CHARACTERS})")
}

/// A set of characters, written so that it can stand in brackets or alone.
struct Class {
    text: String,
    /// Whether it has all the characters beyond ASCII (`true`) or none of them.
    beyond_ascii: Option<bool>,
    has_surrogates: bool,
}

impl Class {
    fn alone(self) -> String {
        match self.beyond_ascii {
            Some(true) => or_near_character(&self.text),
            None if self.has_surrogates => format!(r"(?:{}|(?-u:\xED[\xA0-\xBF][\x80-\xBF]))", self.text),
            _ => self.text,
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn character(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn pattern(mut self) -> Parsed<String> {
        let (mut out, mut depth, mut has_operand, mut is_repeated) = (String::new(), 0usize, false, false);
        while !self.rest.is_empty() {
            if let Some(repetition) = self.repetition()? {
                if !has_operand || is_repeated {
                    return Err("repeats nothing, or a repetition");
                }
                out += &repetition;
                is_repeated = true;
                continue;
            }
            is_repeated = false;
            let text = if self.eat("(") {
                let opening = self.opening()?;
                depth += usize::from(!opening.ends_with(')') && !opening.is_empty());
                has_operand = false;
                opening
            } else if self.eat("|") {
                has_operand = false;
                "|".to_owned()
            } else if self.eat(")") {
                depth = depth.checked_sub(1).ok_or("closes a group that is not open")?;
                has_operand = true;
                ")".to_owned()
            } else {
                let atom = self.atom()?;
                has_operand |= !atom.is_empty();
                atom
            };
            out += &text;
        }
        if depth == 0 { Ok(out) } else { Err("leaves a group open") }
    }

    /// A brace that does not start a count is a literal.
    fn repetition(&mut self) -> Parsed<Option<String>> {
        let (start, mut ahead) = (self.rest, *self);
        if !["*", "+", "?"].iter().any(|sign| ahead.eat(sign)) {
            let Some(counts) = ahead.eat("{").then(|| ahead.until("}")).flatten() else { return Ok(None) };
            let number =
                |text: &str| text.parse().ok().filter(|n: &u32| n.to_string() == text && text.len() < 10);
            let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
            let most = if most.is_empty() { least } else { most };
            let Some((least, most)) = number(least).zip(number(most)) else { return Ok(None) };
            if least > most || most > MAX_REPEAT {
                return Err("has a count out of range");
            }
        }
        ahead.eat("?");
        *self = ahead;
        Ok(Some(start[..start.len() - self.rest.len()].to_owned()))
    }

    /// What follows `(`: a group's start, or a change of flags.
    fn opening(&mut self) -> Parsed<String> {
        const BAD: &str = "has a kind of group that RE2 lacks, such as a look-around";
        if !self.eat("?") {
            return Ok("(".to_owned());
        }
        if self.eat("P<") {
            let is_name =
                |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            return self.until(">").filter(is_name).map(|_| "(".to_owned()).ok_or(BAD);
        }
        let (flags, rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or(BAD)?);
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| "imsU".contains(flag)) {
            return Err(BAD);
        }
        let end;
        (end, self.rest) = rest.split_at(1);
        let on: String = "imsU".chars().filter(|&flag| on.contains(flag) && !off.contains(flag)).collect();
        let off: String = "imsU".chars().filter(|&flag| off.contains(flag)).collect();
        Ok(match (&*on, &*off, end) {
            ("", "", ")") => String::new(),
            (_, "", _) => format!("(?{on}{end}"),
            _ => format!("(?{on}-{off}{end}"),
        })
    }

    fn atom(&mut self) -> Parsed<String> {
        const SPECIAL: [(&str, &str); 7] = [
            ("^", "^"),
            ("$", "$"),
            (r"\A", r"\A"),
            (r"\z", r"\z"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
            (r"\C", "(?s-u:.)"),
        ];
        if let Some((_, text)) = SPECIAL.iter().find(|(sign, _)| self.eat(sign)) {
            Ok((*text).to_owned())
        } else if self.eat(".") {
            Ok(or_near_character("."))
        } else if self.eat(r"\Q") {
            let quotation = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            Ok(quotation.chars().map(|c| literal(c.into())).collect())
        } else if self.eat("[") {
            self.brackets().map(Class::alone)
        } else if let Some(class) = self.escaped_class()? {
            Ok(class.alone())
        } else {
            self.code().map(literal)
        }
    }

    fn brackets(&mut self) -> Parsed<Class> {
        let (is_negated, mut items) = (self.eat("^"), Vec::new());
        while items.is_empty() || !self.eat("]") {
            let mut ahead = *self;
            if let Some(name) = ahead.eat("[:").then(|| ahead.until(":]")).flatten() {
                if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                    return Err("names an unknown class");
                }
                *self = ahead;
                let is_negated = name.starts_with('^');
                items.push(Class {
                    text: format!("[[:{name}:]]"),
                    beyond_ascii: Some(is_negated),
                    has_surrogates: is_negated,
                });
            } else if let Some(class) = self.escaped_class()? {
                items.push(class);
            } else {
                items.push(self.range()?);
            }
        }
        let beyond_ascii = match items.iter().any(|item| item.beyond_ascii == Some(true)) {
            true => Some(!is_negated),
            false => items.iter().all(|item| item.beyond_ascii.is_some()).then_some(is_negated),
        };
        let has_surrogates = items.iter().any(|item| item.has_surrogates) != is_negated;
        let items: String = items.into_iter().map(|item| item.text).collect();
        Ok(Class {
            text: format!("[{}{items}]", if is_negated { "^" } else { "" }),
            beyond_ascii,
            has_surrogates,
        })
    }

    fn range(&mut self) -> Parsed<Class> {
        let first = self.code()?;
        let last = if !self.rest.starts_with("-]") && self.eat("-") { self.code()? } else { first };
        if first > last {
            return Err("has a range that runs backwards");
        }
        let or = |code, beside| if char::from_u32(code).is_some() { code } else { beside };
        let text = match (or(first, 0xe000), or(last, 0xd7ff)) {
            (first, last) if first <= last => format!("{}-{}", literal(first), literal(last)),
            _ => literal(first),
        };
        Ok(Class {
            text,
            beyond_ascii: (last < 0x80).then_some(false),
            has_surrogates: first <= 0xd800 && last >= 0xdfff,
        })
    }

    /// `\d`, `\s` and `\w`, which hold only ASCII, and `\p`.
    fn escaped_class(&mut self) -> Parsed<Option<Class>> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else { return Ok(None) };
        let mut is_negated = letter.is_ascii_uppercase();
        let ascii = match letter.to_ascii_lowercase() {
            b'd' => Some("0-9"),
            b's' => Some(r"\t\n\f\r\x20"),
            b'w' => Some("0-9A-Za-z_"),
            b'p' => None,
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let mut has_surrogates = false;
        let members = match ascii {
            Some(members) => members.to_owned(),
            None => {
                let name = if self.eat("{") {
                    self.until("}").map(String::from)
                } else {
                    self.character().map(String::from)
                };
                let name = name.unwrap_or_default();
                is_negated ^= name.starts_with('^');
                let name = name.strip_prefix('^').unwrap_or(&name);
                has_surrogates = matches!(name, "Any" | "C" | "Cs");
                unicode_class(name).ok_or("names an unknown class")?
            }
        };
        let text = format!("[{}{members}]", if is_negated { "^" } else { "" });
        Ok(Some(Class {
            text,
            beyond_ascii: ascii.map(|_| is_negated),
            has_surrogates: has_surrogates != is_negated,
        }))
    }

    /// One character, perhaps escaped.
    fn code(&mut self) -> Parsed<u32> {
        const BAD: &str = "has an escape that RE2 lacks, such as a back reference";
        if !self.eat("\\") {
            return self.character().map(u32::from).ok_or("leaves a bracket open");
        }
        let number = |digits: &str, radix| {
            u32::from_str_radix(digits, radix)
                .ok()
                .filter(|&code| !digits.starts_with('+') && code <= char::MAX.into())
        };
        let octal = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        if octal > 1 || self.rest.starts_with('0') {
            let digits;
            (digits, self.rest) = self.rest.split_at(octal);
            return number(digits, 8).ok_or(BAD);
        }
        match self.character().ok_or("ends with a backslash")? {
            'x' if self.eat("{") => self.until("}").and_then(|digits| number(digits, 16)).ok_or(BAD),
            'x' => {
                let digits;
                (digits, self.rest) = self.rest.split_at_checked(2).ok_or(BAD)?;
                number(digits, 16).ok_or(BAD)
            }
            'a' => Ok(7),
            't' => Ok(9),
            'n' => Ok(10),
            'v' => Ok(11),
            'f' => Ok(12),
            'r' => Ok(13),
            sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => Ok(sign.into()),
            _ => Err(BAD),
        }
    }
}

/// RE2 knows general categories by their short names, and scripts.
fn unicode_class(name: &str) -> Option<String> {
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    match name {
        "Any" => Some(r"\p{Any}".to_owned()),
        "C" => Some(r"\p{Cc}\p{Cf}\p{Co}".to_owned()),
        "Cs" => Some(literal(0xd800)),
        "Cn" => None,
        _ if name.len() <= 2 && name != "Yi" => is_name.then(|| format!(r"\p{{gc={name}}}")),
        _ => is_name.then(|| format!(r"\p{{sc={name}}}")),
    }
}
