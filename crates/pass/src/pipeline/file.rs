//! Pipeline files:
//!
//! ```toml
//! version = 1
//! steps = [
//!     "a(option=1)",
//!     { pass = "b", options = { keep = ["x"] } },
//!     { repeat = ["c", "d"], max-rounds = 4 },
//! ]
//! ```

use std::ops::Range;
use std::path::Path;

use regraft_ir::{Diagnostic, Result, did_you_mean};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Pipeline, Resolver, Stage, short};
use crate::Options;

const VERSION: i64 = 1;
const DEFAULT_MAX_ROUNDS: usize = 32;

pub(super) fn parse(text: &str, path: &Path, resolver: &mut Resolver<'_>) -> Result<Pipeline> {
    Reader { text, path, resolver }.file().map_err(|error| error.in_file(path))
}

struct Reader<'a, 'r> {
    text: &'a str,
    path: &'a Path,
    resolver: &'a mut Resolver<'r>,
}

impl Reader<'_, '_> {
    fn file(&mut self) -> Result<Pipeline> {
        let table = DeTable::parse(self.text)
            .map_err(|error| self.mistake(error.message(), error.span().unwrap_or_default()))?
            .into_inner();
        // The version comes first, since it explains any key that is unknown.
        let version = table.get("version").ok_or_else(|| {
            Diagnostic::new(407, "the pipeline has no `version`")
                .help(format!("begin it with `version = {VERSION}`"))
        })?;
        if self.read::<i64>(version)? != VERSION {
            let message = format!("this regraft reads pipelines of version {VERSION} only");
            return Err(self.mistake(message, version.span()));
        }
        self.allow_keys(&table, &["version", "target", "plugins", "steps"])?;
        for plugin in self.optional::<Vec<Spanned<String>>>(&table, "plugins")?.unwrap_or_default() {
            let path = self.path.with_file_name(plugin.get_ref());
            let loaded = self.resolver.registry.to_mut().load_plugin(&path);
            loaded.map_err(|error| error.at_span(self.text, plugin.span(), ""))?;
        }
        let steps = table.get("steps").ok_or_else(|| {
            Diagnostic::new(407, "the pipeline has no `steps`")
                .help("list its passes: `steps = [\"a\", \"b\"]`")
        })?;
        let target = self.optional(&table, "target")?;
        Ok(self.steps(steps)?.then(Pipeline { stages: Vec::new(), target }))
    }

    fn steps(&mut self, list: &Spanned<DeValue<'_>>) -> Result<Pipeline> {
        let steps =
            list.get_ref().as_array().ok_or_else(|| self.mistake("expected a list of steps", list.span()))?;
        steps.iter().try_fold(Pipeline::default(), |pipeline, step| Ok(pipeline.then(self.step(step)?)))
    }

    fn step(&mut self, step: &Spanned<DeValue<'_>>) -> Result<Pipeline> {
        if let Some(short) = step.get_ref().as_str() {
            let calls =
                short::parse(short).map_err(|(error, _)| error.at_span(self.text, step.span(), ""))?;
            return calls.into_iter().try_fold(Pipeline::default(), |pipeline, call| {
                Ok(pipeline.then(self.resolve(call.name, call.options, step.span())?))
            });
        }
        let table = step.get_ref().as_table();
        if let Some((table, body)) = table.and_then(|table| Some((table, table.get("repeat")?))) {
            self.allow_keys(table, &["repeat", "max-rounds"])?;
            let max_rounds = self.optional(table, "max-rounds")?.unwrap_or(DEFAULT_MAX_ROUNDS);
            let Pipeline { stages, target } = self.steps(body)?;
            return Ok(Pipeline { stages: vec![Stage::Repeat { stages, max_rounds }], target });
        }
        if let Some(table) = table {
            self.allow_keys(table, &["pass", "options", "repeat"])?;
            if let Some(name) = table.get("pass") {
                let options = self.optional(table, "options")?.unwrap_or_default();
                return self.resolve(&self.read::<String>(name)?, options, name.span());
            }
        }
        Err(self.mistake("expected a pass's name, or a table with `pass` or `repeat`", step.span()))
    }

    fn resolve(&mut self, name: &str, options: Options, span: Range<usize>) -> Result<Pipeline> {
        let line = self.text[..span.start].matches('\n').count() + 1;
        let origin = format!("{}:{line}", self.path.display());
        self.resolver.resolve(name, options, Some(origin)).map_err(|error| error.at_span(self.text, span, ""))
    }

    fn allow_keys(&self, table: &DeTable<'_>, known: &[&str]) -> Result<()> {
        let Some(key) = table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) else {
            return Ok(());
        };
        let help = did_you_mean(key.get_ref(), known.iter().copied())
            .unwrap_or_else(|| format!("the keys here are `{}`", known.join("`, `")));
        Err(self.mistake(format!("unknown key `{}`", key.get_ref()), key.span()).help(help))
    }

    fn optional<T: DeserializeOwned>(&self, table: &DeTable<'_>, key: &str) -> Result<Option<T>> {
        table.get(key).map(|value| self.read(value)).transpose()
    }

    fn read<T: DeserializeOwned>(&self, value: &Spanned<DeValue<'_>>) -> Result<T> {
        T::deserialize(value.clone().into_deserializer())
            .map_err(|error| self.mistake(error.message(), value.span()))
    }

    fn mistake(&self, message: impl Into<String>, span: Range<usize>) -> Diagnostic {
        Diagnostic::new(407, message).at_span(self.text, span, "")
    }
}
