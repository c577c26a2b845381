//! Pipeline files, apart from their steps. `docs/pipelines.md` describes them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use regraft_ir::{Accuracy, Diagnostic, Result, did_you_mean, near_names};
use toml::de::DeTable;

use super::source::{Item, Source, Stated, read_text, target_beside};
use super::{Pipeline, Resolver};
use crate::rules::{PatternRule, Side};
use crate::{Manual, code};

const VERSION: i64 = 1;

pub(super) const KEYS: [&str; 9] =
    ["version", "inputs", "outputs", "target", "plugins", "include", "rules", "pipelines", "steps"];

const ACCURACIES: [(&str, Accuracy, &str); 3] = [
    ("exact", Accuracy::Exact, "It is exact."),
    ("rounding", Accuracy::Rounding, "It may round differently."),
    ("lossy", Accuracy::Lossy, "It loses information."),
];

/// What a file amounts to, once its definitions are in the registry.
#[derive(Clone, Debug)]
pub(crate) struct File {
    pub(super) pipeline: Pipeline,
    pub(super) has_steps: bool,
    /// Whether there is a point in including it without running its steps.
    has_more: bool,
}

pub(super) struct Reader<'a, 'r> {
    pub source: &'a Arc<Source>,
    pub resolver: &'a mut Resolver<'r>,
    /// The file's named pipelines, which may refer to each other in any order.
    pub named: BTreeMap<&'a str, &'a Item<'a>>,
}

pub(super) fn parse(source: &Arc<Source>, resolver: &mut Resolver<'_>) -> Result<File> {
    let table = DeTable::parse(&source.text).map_err(|error| {
        let help = "a pipeline is a TOML file; `regraft explain inference` prints one";
        source.mistake(error.message(), error.span().unwrap_or_default()).help(help)
    })?;
    Reader { source, resolver, named: BTreeMap::new() }
        .file(table.get_ref())
        .map_err(|error| error.in_file(&source.path))
}

impl<'a> Reader<'a, '_> {
    fn file(&mut self, table: &'a DeTable<'a>) -> Result<File> {
        let source = self.source;
        // The version comes first, since it explains any key that is unknown.
        self.version(table)?;
        source.allow_keys(table, &KEYS)?;
        for plugin in source.strings(table, "plugins")? {
            self.resolver
                .registry
                .load_plugin(&source.beside(&plugin.value))
                .map_err(|error| plugin.locate(error))?;
        }
        let mut pipeline = Pipeline::default();
        for path in source.strings(table, "include")? {
            let included = self.include(&path)?;
            if !included.has_more {
                let error = Diagnostic::new(
                    code::MALFORMED,
                    "this file has only steps, which `include` does not run here",
                );
                return Err(
                    path.locate(error.help(format!("add the step `{{ include = {:?} }}`", path.value)))
                );
            }
            pipeline =
                pipeline.then(Pipeline { stages: Vec::new(), scopes: Vec::new(), ..included.pipeline });
        }
        for (name, rule) in self.definitions(table, "rules", "[rules.NAME]")? {
            self.rule(&name, rule)?;
        }
        self.pipelines(table)?;
        if let Some(steps) = table.get("steps") {
            pipeline = pipeline.then(self.steps(steps)?);
        }
        let names = |key| Ok(source.strings(table, key)?.into_iter().map(|name| name.value).collect());
        let (inputs, outputs): (Result<_>, Result<_>) = (names("inputs"), names("outputs"));
        let target = table.get("target").map(|target| source.string(target)).transpose()?;
        let target =
            target.map(|target| Stated { value: target_beside(&source.path, &target.value), ..target });
        let pipeline =
            pipeline.then(Pipeline { inputs: inputs?, outputs: outputs?, target, ..Pipeline::default() });
        let has_more = table.keys().any(|key| !matches!(key.get_ref().as_ref(), "version" | "steps"));
        Ok(File { pipeline, has_steps: table.contains_key("steps"), has_more })
    }

    fn version(&self, table: &DeTable<'_>) -> Result<()> {
        let Some(version) = table.get("version") else {
            let error = self.source.mistake("the pipeline has no `version`", 0..0);
            return Err(error.help(format!("begin it with `version = {VERSION}`")));
        };
        if self.source.read::<i64>(version, "a number")? == VERSION {
            return Ok(());
        }
        let message = format!("this regraft reads pipelines of version {VERSION} only");
        Err(self.source.mistake(message, version.span()).help("a newer regraft may read it"))
    }

    pub(super) fn include(&mut self, written: &Stated) -> Result<File> {
        let path = self.source.beside(&written.value);
        let text = read_text(&path).map_err(|cause| {
            let error =
                Diagnostic::new(code::UNREADABLE, format!("cannot include `{}`: {cause}", path.display()));
            let help = match self.resolver.registry.pipeline(&written.value) {
                _ if cause.kind() != io::ErrorKind::NotFound => "give the path of a TOML file".into(),
                Some(_) => {
                    format!("a built-in pipeline needs no `include`: make `{:?}` a step", written.value)
                }
                None => near_files(&path)
                    .unwrap_or_else(|| "a path starts from the folder of the file that gives it".into()),
            };
            written.locate(error.help(help))
        })?;
        self.resolver.file(&text, &path).map_err(|error| written.locate(error))
    }

    /// The entries of the table `key`, with names that a step can spell.
    fn definitions(
        &self,
        table: &'a DeTable<'a>,
        key: &str,
        example: &str,
    ) -> Result<Vec<(Stated, &'a Item<'a>)>> {
        let Some(entries) = table.get(key) else { return Ok(Vec::new()) };
        let definition = |(name, item): (&toml::Spanned<std::borrow::Cow<'a, str>>, _)| {
            let (text, span) = (name.get_ref().as_ref(), name.span());
            if text.is_empty() || !text.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')) {
                return Err(self
                    .source
                    .mistake(format!("`{text}` cannot be a name"), span)
                    .help("use letters, digits, `-` and `_`"));
            }
            let name = Stated { value: text.into(), place: Some((self.source.clone(), span)) };
            self.resolver.registry.require_free(text).map_err(|error| name.locate(error))?;
            Ok((name, item))
        };
        self.source.table(entries, example)?.iter().map(definition).collect()
    }

    /// Reads every named pipeline, whether or not a step uses it.
    fn pipelines(&mut self, table: &'a DeTable<'a>) -> Result<()> {
        let names = self.definitions(table, "pipelines", "[pipelines]")?;
        let entries = table.get("pipelines").and_then(|entries| entries.get_ref().as_table());
        self.named =
            entries.into_iter().flatten().map(|(name, item)| (name.get_ref().as_ref(), item)).collect();
        names.iter().try_for_each(|(name, _)| self.define(&name.value).map_err(|error| name.locate(error)))
    }

    /// Puts a named pipeline of this file in the registry, unless it is there.
    pub(super) fn define(&mut self, name: &str) -> Result<()> {
        let Some(&body) = self.named.get(name) else { return Ok(()) };
        self.resolver.enter(name.into(), name)?;
        let pipeline = if body.get_ref().is_array() { self.steps(body)? } else { self.step(body)? };
        self.resolver.leave();
        self.named.remove(name);
        self.resolver.registry.define_pipeline(name, &self.source.text[body.span()], pipeline)
    }

    fn rule(&mut self, name: &Stated, item: &Item<'_>) -> Result<()> {
        let source = self.source;
        let table = source.table(item, "[rules.NAME]")?;
        source.allow_keys(table, &["doc", "match", "replace", "accuracy"])?;
        let required = |key: &str, example: &str| {
            let missing = Diagnostic::new(code::MALFORMED, format!("rule `{}` has no `{key}`", name.value));
            let item = table.get(key).ok_or_else(|| name.locate(missing.help(format!("add {example}"))))?;
            Ok::<_, Diagnostic>((source.string(item)?.value, item.span()))
        };
        let pattern = required("match", "a pattern, as in `match = \"Mul(x, x)\"`")?;
        let replacement = required("replace", "what it becomes, as in `replace = \"Square(x)\"`")?;
        let choices = "`accuracy = \"exact\"` for the same bits, `\"rounding\"` for the same mathematics, or `\"lossy\"`";
        let (accuracy, span) = required("accuracy", choices)?;
        let Some(&(_, accuracy, remark)) = ACCURACIES.iter().find(|(name, ..)| *name == accuracy) else {
            let help = did_you_mean(&accuracy, ACCURACIES.map(|(name, ..)| name))
                .unwrap_or(format!("write {choices}"));
            return Err(source.mistake(format!("there is no accuracy named `{accuracy}`"), span).help(help));
        };
        let rule = PatternRule::new(&name.value, &pattern.0, &replacement.0, accuracy).map_err(
            |(error, side, part)| {
                let (text, span) = if side == Side::Pattern { &pattern } else { &replacement };
                source.locate_within(error, span.clone(), text, part)
            },
        )?;
        let doc = table.get("doc").map(|doc| source.string(doc)).transpose()?;
        let what = format!("Turns `{}` into `{}`. {remark}", pattern.0.trim(), replacement.0.trim());
        let text = doc.map(|doc| format!("{}\n\n", doc.value.trim())).unwrap_or_default() + &what;
        self.resolver.registry.define_rule(&name.value, Manual { text, options: Vec::new() }, rule)
    }
}

/// Suggests a file in the same folder.
pub(super) fn near_files(path: &Path) -> Option<String> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let names: Vec<_> =
        folder.read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    let stems = names.iter().filter_map(|name| name.strip_suffix(".toml"));
    let near = format!("{}.toml", near_names(path.file_stem()?.to_str()?, stems).first()?);
    (!path.ends_with(&near)).then(|| format!("did you mean `{near}`?"))
}
