//! Reads a transform's arguments, and remembers which were asked for.

use std::cell::RefCell;
use std::str::FromStr;

use regraft_ir::{Diagnostic, Result, did_you_mean};

use super::script::Call;
use crate::code;

pub(super) struct Arguments<'a> {
    call: &'a Call<'a>,
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Arguments<'a> {
    pub(super) fn of(call: &'a Call<'a>) -> Arguments<'a> {
        Arguments { call, known: RefCell::default() }
    }

    pub(super) fn all(&self, key: &'static str) -> Vec<&'a str> {
        self.known.borrow_mut().push(key);
        self.call.arguments.iter().filter(|(name, _)| *name == key).map(|&(_, value)| value).collect()
    }

    pub(super) fn optional(&self, key: &'static str) -> Result<Option<&'a str>> {
        match self.all(key)[..] {
            [] => Ok(None),
            [value] => Ok(Some(value)),
            _ => Err(self.refusal(&format!("takes `{key}` only once"))),
        }
    }

    pub(super) fn required(&self, key: &'static str) -> Result<&'a str> {
        self.optional(key)?.ok_or_else(|| self.refusal(&format!("needs the argument `{key}`")))
    }

    pub(super) fn number<T: FromStr>(&self, key: &'static str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.parse().map_err(|_| self.refusal(&format!("cannot take `{text}` for `{key}`")));
        self.optional(key)?.map(parse).transpose()
    }

    pub(super) fn flag(&self, key: &'static str, default: bool) -> Result<bool> {
        match self.optional(key)?.map(str::to_ascii_lowercase).as_deref() {
            None => Ok(default),
            Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(other) => Err(self.refusal(&format!("takes `true` or `false` for `{key}`, not `{other}`"))),
        }
    }

    pub(super) fn refusal(&self, problem: &str) -> Diagnostic {
        Diagnostic::new(code::BAD_ARGUMENT, format!("`{}` {problem}", self.call.name))
            .help("docs/transform.md lists each transform's arguments")
    }

    /// The Graph Transform Tool passes these over in silence, so they are no error.
    pub(super) fn warn_of_unknown(&self) {
        let known = self.known.borrow();
        for (key, _) in self.call.arguments.iter().filter(|(key, _)| !known.contains(key)) {
            let hint =
                did_you_mean(key, known.iter().copied()).map(|hint| format!("; {hint}")).unwrap_or_default();
            tracing::warn!("`{}` has no argument `{key}`, so that is ignored{hint}", self.call.name);
        }
    }
}
