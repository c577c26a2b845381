//! The text of patterns and replacements, such as `Mul(x: floating, Sigmoid(x))`.

use std::ops::Range;

use regraft_ir::{Diagnostic, did_you_mean};
use regraft_tensor::{DType, Shape, Size};

use super::literal::{Literal, Scalar};
use super::types::Types;

/// Matching and building recurse over terms.
const MAX_TERMS: usize = 128;

pub(super) type Span = Range<usize>;

/// An error, and the bytes that it is about.
pub(super) type Parsed<T> = Result<T, (Diagnostic, Span)>;

/// A part of the text, and where it is.
#[derive(Clone, Debug)]
pub(super) struct At<T>(pub T, pub Span);

/// What stands for one tensor.
#[derive(Debug)]
pub(super) struct Term<'a> {
    /// `None` for `_`, and for a variable alone.
    pub form: Option<Form<'a>>,
    pub variable: Option<At<&'a str>>,
    pub types: Option<At<Types>>,
    pub shape: Option<At<Shape>>,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Form<'a> {
    AnyConstant,
    Literal(Literal),
    Call(Call<'a>),
}

#[derive(Debug)]
pub(super) struct Call<'a> {
    pub ops: Vec<At<&'a str>>,
    pub operands: Vec<Term<'a>>,
    pub attrs: Vec<(At<&'a str>, At<Setting<'a>>)>,
    /// A result's name or number.
    pub port: Option<At<&'a str>>,
}

/// What is written for an attribute.
#[derive(Debug)]
pub(super) enum Setting<'a> {
    Any,
    Capture(&'a str),
    Scalar(Scalar),
    Text(&'a str),
    Type(DType),
    List(Vec<Setting<'a>>),
}

/// Reads terms with commas between them.
pub(super) fn parse(text: &str) -> Parsed<Vec<Term<'_>>> {
    let mut parser = Parser { text, at: 0, terms: 0 };
    let mut terms = vec![parser.term()?];
    while parser.eat(',') {
        terms.push(parser.term()?);
    }
    if parser.start() < text.len() {
        return parser.expected("the end");
    }
    Ok(terms)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    terms: usize,
}

impl<'a> Parser<'a> {
    fn term(&mut self) -> Parsed<Term<'a>> {
        let start = self.start();
        self.terms += 1;
        if self.terms > MAX_TERMS {
            return Err((mistake(format!("it has more than {MAX_TERMS} parts")), start..start));
        }
        let (mut variable, mut form) = (None, None);
        match self.word() {
            "_" => self.at += 1,
            "const" => {
                self.at += "const".len();
                form = Some(Form::AnyConstant);
                variable = Some(self.name("a name for the constant, or `_`")?).filter(|name| name.0 != "_");
            }
            word if self.sees_variable(word) => {
                variable = Some(self.name("a variable")?);
                if self.eat('@') {
                    form = Some(self.form()?);
                }
            }
            _ => form = Some(self.form()?),
        }
        let span = start..self.text[..self.at].trim_end().len();
        let (mut types, mut shape) = (None, None);
        if self.eat(':') {
            types = (!self.sees('[')).then(|| self.located(Self::types)).transpose()?;
            shape = self.sees('[').then(|| self.located(Self::shape)).transpose()?;
        }
        Ok(Term { form, variable, types, shape, span })
    }

    fn sees_variable(&self, word: &str) -> bool {
        let is_called = self.text[self.at + word.len()..].trim_start().starts_with('(');
        word.starts_with(|c: char| c.is_ascii_lowercase()) && Scalar::parse(word).is_none() && !is_called
    }

    fn form(&mut self) -> Parsed<Form<'a>> {
        if self.sees('[') {
            return Ok(Form::Literal(Literal::Vector(self.list(['[', ']'], Self::scalar)?)));
        }
        let word = self.word();
        if !word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || Scalar::parse(word).is_some() {
            return Ok(Form::Literal(Literal::Scalar(self.scalar()?)));
        }
        let mut ops = vec![self.name("an op")?];
        while self.eat('|') {
            ops.push(self.name("an op")?);
        }
        if !self.sees('(') {
            let help = "an op is followed by its operands; a variable starts with a small letter";
            return self.expected("`(`").map_err(|(error, span)| (error.help(help), span));
        }
        let operands = self.list(['(', ')'], Self::term)?;
        let attrs = if self.sees('{') { self.list(['{', '}'], Self::attr)? } else { Vec::new() };
        let port = self.eat('.').then(|| self.name("a result's name or number")).transpose()?;
        Ok(Form::Call(Call { ops, operands, attrs, port }))
    }

    fn attr(&mut self) -> Parsed<(At<&'a str>, At<Setting<'a>>)> {
        let name = self.name("an attribute's name")?;
        if !self.eat('=') {
            return self.expected("`=`");
        }
        let setting = self.located(|this| match this.word() {
            "_" => this.name("").map(|_| Setting::Any),
            _ if this.eat('$') => Ok(Setting::Capture(this.name("a name for the attribute's value")?.0)),
            _ if this.sees('[') => this.list(['[', ']'], Self::item).map(Setting::List),
            _ => this.item(),
        })?;
        Ok((name, setting))
    }

    fn item(&mut self) -> Parsed<Setting<'a>> {
        if let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.eat(quote)) {
            let Some((text, _)) = self.text[self.at..].split_once(quote) else {
                return Err((mistake("this string is not closed"), self.at - 1..self.at));
            };
            self.at += text.len() + 1;
            return Ok(Setting::Text(text));
        }
        if let Some(dtype) = DType::from_name(self.word()) {
            return self.name("").map(|_| Setting::Type(dtype));
        }
        self.scalar().map(Setting::Scalar).or_else(|_| {
            let help = "values look like 3, 0.5, true, 'SAME', f32 or [1, 2]; `$name` captures one";
            self.expected("an attribute's value").map_err(|(error, span)| (error.help(help), span))
        })
    }

    fn scalar(&mut self) -> Parsed<Scalar> {
        let token = self.token(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '+'));
        let Some(scalar) = Scalar::parse(token) else {
            return self.expected("an op, a variable or a constant");
        };
        self.at += token.len();
        Ok(scalar)
    }

    fn types(&mut self) -> Parsed<Types> {
        let mut all = Types::NONE;
        loop {
            let At(name, span) = self.name("an element type")?;
            all = all.or(Types::named(name).ok_or_else(|| {
                let help = did_you_mean(name, Types::names())
                    .unwrap_or_else(|| "types look like `f32`, `i32|i64`, `floating` or `integer`".into());
                (mistake(format!("there is no element type named `{name}`")).help(help), span)
            })?);
            if !self.eat('|') {
                return Ok(all);
            }
        }
    }

    fn shape(&mut self) -> Parsed<Shape> {
        let dims = self.list(['[', ']'], |this| match this.word().parse::<u32>() {
            _ if this.eat('?') => Ok(None),
            Ok(size) => this.name("").map(|_| Some(Size::from(size as usize))),
            Err(_) => this.expected("a size or `?`"),
        })?;
        Ok(Shape::new(dims))
    }

    fn list<T>(&mut self, [open, close]: [char; 2], item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.eat(open);
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && !self.sees(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    fn located<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<At<T>> {
        let start = self.start();
        Ok(At(read(self)?, start..self.text[..self.at].trim_end().len()))
    }

    fn name(&mut self, what: &str) -> Parsed<At<&'a str>> {
        let word = self.word();
        if word.is_empty() {
            return self.expected(what);
        }
        self.at += word.len();
        Ok(At(word, self.at - word.len()..self.at))
    }

    fn word(&mut self) -> &'a str {
        self.token(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// What comes next, which is left to be read.
    fn token(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.start()..];
        &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())]
    }

    /// Moves past white space.
    fn start(&mut self) -> usize {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.at
    }

    fn sees(&mut self, c: char) -> bool {
        self.text[self.start()..].starts_with(c)
    }

    fn eat(&mut self, c: char) -> bool {
        let sees = self.sees(c);
        self.at += usize::from(sees);
        sees
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let length = self.word().len();
        Err((mistake(format!("expected {what}")), self.at..self.at + length))
    }
}

fn mistake(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(crate::code::RULE_SYNTAX, message)
}
