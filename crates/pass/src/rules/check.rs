//! Finds the mistakes in a rule that need no model: in its variables and in its element types.

use std::collections::BTreeMap;

use regraft_ir::{Diagnostic, did_you_mean};
use regraft_ops::signature::AttrDef;
use regraft_tensor::DType;

use super::syntax::{self, At, Span};
use super::types::{TypeVar, Types, Typing};
use super::{Form, Mistake, Side, Term};
use crate::code;

pub(super) type Checked<T> = Result<T, Mistake>;

pub(super) struct Checker<'a> {
    pub side: Side,
    pub typing: Typing,
    variables: BTreeMap<&'a str, TypeVar>,
    /// The attribute that each `$name` was taken from, with its type variable if it holds a type.
    pub captures: BTreeMap<&'a str, (&'static AttrDef, Option<TypeVar>)>,
    /// The types that a match reveals.
    pub revealed: Vec<TypeVar>,
    /// The types that building needs.
    pub needed: Vec<At<TypeVar>>,
    /// What signatures give for types that nothing else decides.
    pub defaults: Vec<(TypeVar, DType)>,
}

pub(super) fn rule(pattern: &str, replacement: &str) -> Checked<(Term, Vec<Term>, Typing)> {
    let parse = |text, side| syntax::parse(text).map_err(|(error, span)| (error, side, span));
    let (patterns, replacements) = (parse(pattern, Side::Pattern)?, parse(replacement, Side::Replacement)?);
    let (typing, variables, captures, revealed, needed, defaults) = Default::default();
    let mut checker =
        Checker { side: Side::Pattern, typing, variables, captures, revealed, needed, defaults };
    let (pattern, results) = checker.root(&patterns, replacements.len())?;

    checker.side = Side::Replacement;
    if let Some(extra) = replacements.get(results.len()) {
        let error = Diagnostic::new(code::RULE_SIGNATURE, "the pattern's op has no result left for this");
        return Err(checker.at(error.help("give one replacement for each result"), &extra.span));
    }
    let mut terms = Vec::new();
    for (written, &result) in replacements.iter().zip(&results) {
        let is_unused = written.form.is_none() && written.variable.is_none() && replacements.len() > 1;
        terms.push(if is_unused {
            Term { form: Form::Any, variable: None, dtype: result, shape: None }
        } else {
            checker.term(written, result, "the result that it replaces")?
        });
    }
    checker.settle_types()?;
    Ok((pattern, terms, checker.typing))
}

impl<'a> Checker<'a> {
    /// The pattern, and the types of as many as `count` of its results.
    fn root(&mut self, written: &[syntax::Term<'a>], count: usize) -> Checked<(Term, Vec<TypeVar>)> {
        let refusal = |message: &str, help: &str, span: &Span| {
            Err((Diagnostic::new(code::RULE_SYNTAX, message).help(help), Side::Pattern, span.clone()))
        };
        let root = &written[0];
        if let Some(extra) = written.get(1) {
            return refusal("a rule has one pattern", "write a rule for each", &extra.span);
        }
        let Some(syntax::Form::Call(call)) = &root.form else {
            return refusal("a pattern starts with an op", "write it as in `Neg(Neg(x))`", &root.span);
        };
        if let Some(At(_, span)) = &root.variable {
            return refusal("the node that is replaced cannot be used again", "take this name out", span);
        }
        if let Some(At(_, span)) = &call.port {
            let help = "list its results in `replace`, with `_` for one that must be unused: `_, y`";
            return refusal("a rule replaces a whole node, not one result", help, span);
        }
        let (call, results) = self.call(call, Some(count))?;
        self.annotation(root, results[0])?;
        self.revealed.extend(&results);
        let shape = root.shape.clone().map(|shape| shape.0);
        Ok((Term { form: Form::Call(call), variable: None, dtype: results[0], shape }, results))
    }

    /// A term that stands at a `place` whose type is `expected`.
    pub(super) fn term(
        &mut self,
        written: &syntax::Term<'a>,
        expected: TypeVar,
        place: &str,
    ) -> Checked<Term> {
        if self.side == Side::Replacement {
            self.require_buildable(written)?;
        }
        let (form, dtype) = match &written.form {
            None => (Form::Any, self.typing.fresh(Types::any())),
            Some(syntax::Form::AnyConstant) => (Form::AnyConstant, self.typing.fresh(Types::any())),
            Some(syntax::Form::Literal(literal)) => {
                (Form::Literal(literal.clone()), self.typing.fresh(literal.types()))
            }
            Some(syntax::Form::Call(call)) => {
                let (call, results) = self.call(call, None)?;
                (Form::Call(call), results[0])
            }
        };
        match (self.side, &form) {
            (Side::Pattern, _) => self.revealed.push(dtype),
            (Side::Replacement, Form::Literal(_)) => self.needed.push(At(dtype, written.span.clone())),
            _ => {}
        }
        if let Some(At(name, span)) = &written.variable {
            if self.side == Side::Replacement && !self.variables.contains_key(name) {
                return Err(self.unbound(name, "", self.variables.keys().copied(), span));
            }
            let earlier = *self.variables.entry(name).or_insert(dtype);
            self.agree(dtype, earlier, &format!("`{name}`"), span)?;
        }
        self.annotation(written, dtype)?;
        self.agree(dtype, expected, place, &written.span)?;
        let variable = written.variable.as_ref().map(|name| name.0.into());
        Ok(Term { form, variable, dtype, shape: written.shape.clone().map(|shape| shape.0) })
    }

    fn annotation(&mut self, written: &syntax::Term<'a>, dtype: TypeVar) -> Checked<()> {
        let Some(At(types, span)) = &written.types else { return Ok(()) };
        let stated = self.typing.fresh(*types);
        self.agree(stated, dtype, "what it describes", span)
    }

    fn require_buildable(&self, written: &syntax::Term<'a>) -> Checked<()> {
        let (what, span) = match (&written.form, &written.variable, &written.shape) {
            (None, None, _) => ("`_`", &written.span),
            (Some(syntax::Form::AnyConstant), ..) => ("`const`", &written.span),
            (Some(_), Some(At(_, span)), _) => ("`@`", span),
            (.., Some(At(_, span))) => ("a shape", span),
            _ => return Ok(()),
        };
        Err(self.only_for_patterns(what, span))
    }

    pub(super) fn only_for_patterns(&self, what: &str, span: &Span) -> Mistake {
        let error =
            Diagnostic::new(code::RULE_SYNTAX, format!("{what} belongs in `match`, not in `replace`"));
        self.at(error.help("a replacement is made of ops, constants and what the pattern has named"), span)
    }

    pub(super) fn unbound(
        &self,
        name: &str,
        sigil: &str,
        bound: impl Iterator<Item = &'a str>,
        span: &Span,
    ) -> Mistake {
        let bound: Vec<_> = bound.map(|name| format!("{sigil}{name}")).collect();
        let name = format!("{sigil}{name}");
        let help = did_you_mean(&name, bound.iter().map(String::as_str)).unwrap_or_else(|| match bound[..] {
            [] => "name it in `match`".into(),
            _ => format!("it names `{}`", bound.join("`, `")),
        });
        self.at(
            Diagnostic::new(code::RULE_UNBOUND, format!("the pattern does not name `{name}`")).help(help),
            span,
        )
    }

    pub(super) fn agree(
        &mut self,
        found: TypeVar,
        expected: TypeVar,
        place: &str,
        span: &Span,
    ) -> Checked<()> {
        self.typing.unify(found, expected).map_err(|[found, expected]| {
            let error =
                Diagnostic::new(code::RULE_TYPES, format!("this is {found}, but {place} is {expected}"));
            self.at(
                error.help("the types can never agree; change an op or a constant, or add a `Cast`"),
                span,
            )
        })
    }

    /// Fixes each type of the replacement that no match would reveal.
    fn settle_types(&mut self) -> Checked<()> {
        for At(variable, span) in std::mem::take(&mut self.needed) {
            let (class, types) = (self.typing.class(variable), self.typing.types(variable));
            let is_same = |other: &TypeVar| self.typing.class(*other) == class;
            if self.revealed.iter().any(is_same) || types.iter().count() == 1 {
                continue;
            }
            let defaults = self.defaults.iter().filter(|(other, _)| is_same(other)).map(|&(_, dtype)| dtype);
            let indices =
                [DType::I32, DType::I64].into_iter().filter(|_| types.iter().all(DType::is_integer));
            let Some(dtype) = defaults.chain(indices).find(|&dtype| types.contains(dtype)) else {
                let error = Diagnostic::new(code::RULE_TYPES, "nothing decides this element type");
                return Err(self.at(error.help("state it, as in `1.0: f32` or `Cast(x): f32`"), &span));
            };
            let chosen = self.typing.fresh(Types::only(dtype));
            self.agree(variable, chosen, "its default", &span)?;
        }
        Ok(())
    }

    pub(super) fn at(&self, error: Diagnostic, span: &Span) -> Mistake {
        (error, self.side, span.clone())
    }
}
