//! The short form: `a, b(flag, count=1, keep=[x, "y,z"])`. Values are TOML, but words need no quotes.

use std::ops::Range;

use regraft_ir::Diagnostic;
use toml::Value;

use crate::Options;

/// How deeply brackets may nest.
const MAX_DEPTH: usize = 16;

/// An error, and the bytes that it is about.
type Parsed<T> = Result<T, (Diagnostic, Range<usize>)>;

/// A name with its options.
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) options: Options,
    pub(super) span: Range<usize>,
}

pub(super) fn parse(text: &str) -> Parsed<Vec<Call<'_>>> {
    items(text, 0..text.len())?.into_iter().map(|span| call(text, span)).collect()
}

fn call(text: &str, span: Range<usize>) -> Parsed<Call<'_>> {
    let Some((name, rest)) = text[span.clone()].split_once('(') else {
        return Ok(Call { name: &text[span.clone()], options: Options::new(), span });
    };
    if !rest.ends_with(')') {
        return mistake("expected a comma after the options", span);
    }
    let mut options = Options::new();
    for item in items(text, span.end - rest.len()..span.end - 1)? {
        let (key, value) = match text[item.clone()].split_once('=') {
            Some((key, rest)) => (key.trim(), value(text, trimmed(text, item.end - rest.len()..item.end))?),
            None => (&text[item.clone()], Value::Boolean(true)),
        };
        if options.insert(key.into(), value).is_some() {
            return mistake(&format!("option `{key}` is given twice"), item);
        }
    }
    Ok(Call { name: name.trim(), options, span })
}

fn value(text: &str, span: Range<usize>) -> Parsed<Value> {
    let written = &text[span.clone()];
    if written.starts_with('[') && written.ends_with(']') {
        let items = items(text, span.start + 1..span.end - 1)?;
        return items.into_iter().map(|item| value(text, item)).collect::<Parsed<_>>().map(Value::Array);
    }
    match written.parse() {
        Ok(value) => Ok(value),
        Err(_) if written.is_empty() || written.contains(['"', '\'', '{']) => {
            mistake("expected a value", span)
        }
        Err(_) => Ok(Value::String(written.into())),
    }
}

/// Splits `span` at the commas that are outside all brackets and quotes.
fn items(text: &str, span: Range<usize>) -> Parsed<Vec<Range<usize>>> {
    let (mut items, mut start, mut open, mut is_escaped) = (Vec::new(), span.start, Vec::new(), false);
    for (at, c) in text[span.clone()].char_indices().map(|(at, c)| (span.start + at, c)) {
        let closer = open.last().map(|&(closer, _)| closer);
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            _ if closer == Some(c) => drop(open.pop()),
            '\\' if closer == Some('"') => is_escaped = true,
            _ if matches!(closer, Some('"' | '\'')) => {}
            _ if open.len() > MAX_DEPTH => return mistake("brackets nest too deeply", at..at + 1),
            '"' | '\'' => open.push((c, at)),
            '(' => open.push((')', at)),
            '[' => open.push((']', at)),
            '{' => open.push(('}', at)),
            ')' | ']' | '}' => return mistake(&format!("this `{c}` closes nothing"), at..at + 1),
            ',' if open.is_empty() => items.push(std::mem::replace(&mut start, at + 1)..at),
            _ => {}
        }
    }
    if let Some((closer, at)) = open.pop() {
        return mistake(&format!("a closing `{closer}` is missing"), at..at + 1);
    }
    items.push(start..span.end);
    Ok(items.into_iter().map(|item| trimmed(text, item)).filter(|item| !item.is_empty()).collect())
}

fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[span].trim().len()
}

fn mistake<T>(message: &str, span: Range<usize>) -> Parsed<T> {
    Err((Diagnostic::new(406, message).help("write passes as `a,b(option=1)`"), span))
}
