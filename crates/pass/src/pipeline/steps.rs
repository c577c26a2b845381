//! The steps of a pipeline file.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use regraft_ir::{Diagnostic, Result, did_you_mean};
use toml::de::DeTable;

use super::file::Reader;
use super::source::{Item, Stated};
use super::{Pipeline, Stage, Step, short};
use crate::rules::RuleSet;
use crate::{Options, Scope, code};

const DEFAULT_MAX_ROUNDS: usize = 32;

/// Pipelines that each name the next twice would otherwise fill the memory.
const MAX_STEPS: usize = 10_000;

/// The key that says what a step is, and the others that go with it.
const KINDS: [(&str, &[&str]); 5] =
    [("pass", &["options"]), ("repeat", &["max-rounds"]), ("steps", &[]), ("rules", &[]), ("include", &[])];

const LIMITS: [&str; 2] = ["scope", "except"];

impl Reader<'_, '_> {
    pub(super) fn steps(&mut self, list: &Item<'_>) -> Result<Pipeline> {
        let Some(steps) = list.get_ref().as_array() else {
            return Err(self
                .source
                .mistake("expected a list of steps", list.span())
                .help("write it as in `[\"a\", \"b\"]`"));
        };
        steps.iter().try_fold(Pipeline::default(), |pipeline, step| {
            let next = self.step(step)?;
            self.join(pipeline, next, step.span())
        })
    }

    fn join(&self, first: Pipeline, next: Pipeline, span: Range<usize>) -> Result<Pipeline> {
        let pipeline = first.then(next);
        if pipeline.stages.iter().map(Stage::len).sum::<usize>() > MAX_STEPS {
            let error =
                Diagnostic::new(code::TOO_LARGE, format!("the pipeline has more than {MAX_STEPS} steps"));
            return Err(self.source.locate(error.help("use `repeat` to run steps many times"), span));
        }
        Ok(pipeline)
    }

    pub(super) fn step(&mut self, step: &Item<'_>) -> Result<Pipeline> {
        let source = self.source;
        if let Some(text) = step.get_ref().as_str() {
            let locate = |error, part| source.locate_within(error, step.span(), text, part);
            let calls = short::parse(text).map_err(|(error, part)| locate(error, part))?;
            return calls.into_iter().try_fold(Pipeline::default(), |pipeline, call| {
                let next = self
                    .resolve(call.name, call.options, &step.span())
                    .map_err(|error| locate(error, call.span))?;
                self.join(pipeline, next, step.span())
            });
        }
        let help =
            "a step is a name in quotes, or a table with `pass`, `repeat`, `steps`, `rules` or `include`";
        let not_a_step = || source.mistake("this is not a step", step.span()).help(help);
        let table = step.get_ref().as_table().ok_or_else(not_a_step)?;
        let mut kinds = KINDS.iter().filter_map(|&(kind, others)| Some((kind, others, table.get(kind)?)));
        let Some((kind, others, value)) = kinds.next() else {
            source.allow_keys(
                table,
                &[&KINDS.map(|(kind, _)| kind)[..], &["options", "max-rounds"], &LIMITS].concat(),
            )?;
            return Err(not_a_step());
        };
        if let Some((other, _, value)) = kinds.next() {
            let message = format!("a step cannot have both `{kind}` and `{other}`");
            return Err(source.mistake(message, value.span()).help("make it two steps"));
        }
        source.allow_keys(table, &[&[kind], others, &LIMITS].concat())?;
        let pipeline = match kind {
            "pass" => self.pass(value, table.get("options"))?,
            "repeat" => self.repeat(value, table.get("max-rounds"))?,
            "steps" => self.steps(value)?,
            "rules" => self.rules(source.strings(table, "rules")?, &value.span())?,
            _ => {
                let path = source.string(value)?;
                self.include(&path)?.runnable().map_err(|error| path.locate(error))?
            }
        };
        self.limit(pipeline, table)
    }

    fn pass(&mut self, name: &Item<'_>, options: Option<&Item<'_>>) -> Result<Pipeline> {
        let (source, example) = (self.source, "options = { name = 1 }");
        let written = options.map(|options| source.table(options, example)).transpose()?;
        let values = options.map(|options| source.read(options, "options")).transpose()?.unwrap_or_default();
        self.resolve(&source.string(name)?.value, values, &name.span()).map_err(|error| {
            let is_blamed = |key: &str| {
                matches!(error.code(), code::UNKNOWN_OPTION | code::BAD_OPTION)
                    && error.message().ends_with(&format!("`{key}`"))
            };
            let span = match written.into_iter().flatten().find(|(key, _)| is_blamed(key.get_ref())) {
                Some((key, _)) if error.code() == code::UNKNOWN_OPTION => key.span(),
                Some((_, value)) => value.span(),
                None => name.span(),
            };
            source.locate(error, span)
        })
    }

    fn repeat(&mut self, body: &Item<'_>, max_rounds: Option<&Item<'_>>) -> Result<Pipeline> {
        let rounds =
            max_rounds.map(|rounds| self.source.read(rounds, "a whole number of at least 1")).transpose()?;
        let mut pipeline = self.steps(body)?;
        let (stages, max_rounds) = (pipeline.stages, rounds.map_or(DEFAULT_MAX_ROUNDS, NonZeroUsize::get));
        pipeline.stages = vec![Stage::Repeat { stages, max_rounds }];
        Ok(pipeline)
    }

    /// One pass in which each rule sees what the others leave.
    fn rules(&self, names: Vec<Stated>, span: &Range<usize>) -> Result<Pipeline> {
        let rules = &self.resolver.registry.rules;
        let rule = |name: &Stated| {
            rules.get(&name.value).cloned().ok_or_else(|| {
                let help = did_you_mean(&name.value, rules.keys().map(String::as_str)).unwrap_or_else(|| {
                    format!("define it under `[rules.{}]`; a pass is a step of its own", name.value)
                });
                name.locate(
                    Diagnostic::new(code::UNKNOWN_PASS, format!("there is no rule named `{}`", name.value))
                        .help(help),
                )
            })
        };
        if names.is_empty() {
            return Err(self
                .source
                .mistake("the list of rules is empty", span.clone())
                .help("name a rule, or take the step out"));
        }
        let pass = Arc::new(RuleSet(names.iter().map(rule).collect::<Result<_>>()?));
        let name = names.iter().map(|name| name.value.as_str()).collect::<Vec<_>>().join("+");
        Ok(Step { name, origin: Some(self.source.origin(span)), pass, scope: Scope::default() }.into())
    }

    fn limit(&self, pipeline: Pipeline, table: &DeTable<'_>) -> Result<Pipeline> {
        let (within, except) = (self.source.strings(table, "scope")?, self.source.strings(table, "except")?);
        if let Some(empty) = table.get("scope").filter(|_| within.is_empty()) {
            return Err(self
                .source
                .mistake("this scope has no nodes", empty.span())
                .help("leave `scope` out to allow all"));
        }
        let values = |patterns: &[Stated]| patterns.iter().map(|pattern| pattern.value.clone()).collect();
        let scope = Scope::new((!within.is_empty()).then(|| values(&within)), values(&except));
        let mut pipeline = pipeline.within(&scope);
        pipeline.scopes.extend(within.into_iter().chain(except));
        Ok(pipeline)
    }

    fn resolve(&mut self, name: &str, options: Options, span: &Range<usize>) -> Result<Pipeline> {
        self.define(name)?;
        if !self.resolver.registry.has(name)
            && let Some(help) = did_you_mean(name, self.named.keys().copied())
        {
            return Err(
                Diagnostic::new(code::UNKNOWN_PASS, format!("there is no pass named `{name}`")).help(help)
            );
        }
        self.resolver.resolve(name, options, Some(self.source.origin(span)))
    }
}
