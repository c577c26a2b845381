//! Rewrites that a pipeline file states as a pattern and its replacement.

mod build;
mod call;
mod check;
mod literal;
mod matcher;
mod shapes;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

use std::ops::Range;
use std::sync::Arc;

use regraft_ir::{Accuracy, Attr, Diagnostic, Result};
use regraft_ops::Signature;
use regraft_tensor::Shape;

use self::literal::Literal;
use self::types::{TypeVar, Typing};
use crate::{Context, Outcome, Pass, Patch, Rule};

/// One of the two texts of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Pattern,
    Replacement,
}

/// An error in a rule, and the bytes that it is about.
pub(crate) type Mistake = (Diagnostic, Side, Range<usize>);

/// A rule that has been checked against its ops' signatures.
#[derive(Debug)]
pub(crate) struct PatternRule {
    name: String,
    accuracy: Accuracy,
    pattern: Term,
    /// What stands for each of the root's first results. A [`Form::Any`] is one that must be unused.
    replacement: Vec<Term>,
    typing: Typing,
}

/// What stands for one tensor.
#[derive(Debug)]
struct Term {
    form: Form,
    variable: Option<String>,
    dtype: TypeVar,
    shape: Option<Shape>,
}

#[derive(Debug)]
enum Form {
    Any,
    AnyConstant,
    Literal(Literal),
    Call(Call),
}

#[derive(Debug)]
struct Call {
    /// A pattern may allow several.
    ops: Vec<&'static Signature>,
    operands: Vec<Term>,
    attrs: Vec<(&'static str, Setting)>,
    port: usize,
}

#[derive(Debug)]
enum Setting {
    Any,
    Capture(String),
    Value(Attr),
    /// The type of a result, which follows from what takes it.
    Inferred(TypeVar),
}

impl PatternRule {
    pub(crate) fn new(
        name: &str,
        pattern: &str,
        replacement: &str,
        accuracy: Accuracy,
    ) -> Result<Self, Mistake> {
        let (pattern, replacement, typing) = check::rule(pattern, replacement)?;
        Ok(PatternRule { name: name.into(), accuracy, pattern, replacement, typing })
    }
}

impl Rule for PatternRule {
    fn name(&self) -> &str {
        &self.name
    }

    fn needs_shapes(&self) -> bool {
        true
    }

    fn attempt(&self, patch: &mut Patch<'_>) -> Outcome {
        let mut outcome = Ok(());
        // Operands that commute may match in several ways, of which only some can be replaced.
        for found in matcher::matches(self, patch)? {
            outcome = build::replace(self, &found, patch);
            if outcome.is_ok() {
                break;
            }
            patch.discard();
        }
        outcome
    }
}

/// A pass that applies some rules until none applies.
pub(crate) struct RuleSet(pub(crate) Vec<Arc<PatternRule>>);

impl Pass for RuleSet {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&self.0.iter().map(|rule| &**rule as &dyn Rule).collect::<Vec<_>>())
    }
}
