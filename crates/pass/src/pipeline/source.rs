//! The text of a pipeline file: reading it, taking values from it and pointing into it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use regraft_ir::text::plain_utf8;
use regraft_ir::{Diagnostic, Result, did_you_mean};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::code;

/// A larger file is a model, or something else that was named by mistake.
const MAX_BYTES: u64 = 4 << 20;

pub(super) type Item<'a> = Spanned<DeValue<'a>>;

#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// A value, and where a file states it.
#[derive(Clone, Debug)]
pub(super) struct Stated {
    pub value: String,
    pub place: Option<(Arc<Source>, Range<usize>)>,
}

impl Stated {
    pub(super) fn locate(&self, error: Diagnostic) -> Diagnostic {
        self.place.iter().fold(error, |error, (source, span)| source.locate(error, span.clone()))
    }
}

/// Reads a file of settings, in UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(fs::File::open(path)?, MAX_BYTES + 1), &mut bytes)?;
    let invalid = |reason: String| io::Error::new(io::ErrorKind::InvalidData, reason);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(invalid("it is too large to be a file of settings".into()));
    }
    // Without a mark, the first character tells, since it is ASCII.
    let mark: &[u8] = match bytes[..] {
        [1..=0x7f, 0, ..] => b"\xff\xfe",
        [0, 1..=0x7f, ..] => b"\xfe\xff",
        _ => b"",
    };
    bytes.splice(..0, mark.iter().copied());
    let bytes = plain_utf8(&bytes).map_err(|reason| invalid(reason.into()))?.into_owned();
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        invalid(format!("line {line} is not UTF-8 or UTF-16 text; save the file as UTF-8"))
    })
}

/// A target as `file` states it. If it names another file, that path starts from `file`'s folder.
pub fn target_beside(file: &Path, target: &str) -> String {
    let beside = |name: &str| file.parent().unwrap_or(Path::new("")).join(name);
    // A device may follow, as in `tf-1.15+gpu`.
    let name = target.rsplit_once('+').map_or(target, |(name, _)| name);
    let has_extension = name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    let is_path = has_extension || name.contains(std::path::is_separator) || beside(name).is_file();
    if is_path { beside(target).display().to_string() } else { target.into() }
}

impl Source {
    pub(super) fn new(text: &str, path: &Path) -> Arc<Source> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Arc::new(Source { path: path.into(), text })
    }

    /// A path that the file gives, which starts from the file's folder.
    pub(super) fn beside(&self, path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// The file and the line.
    pub(super) fn origin(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.path.display(), self.text[..span.start].matches('\n').count() + 1)
    }

    pub(super) fn locate(&self, error: Diagnostic, span: Range<usize>) -> Diagnostic {
        error.at_span(&self.text, span, "").in_file(&self.path)
    }

    /// Points at the bytes `part` of the string `value`, which the file has at `span`.
    pub(super) fn locate_within(
        &self,
        error: Diagnostic,
        span: Range<usize>,
        value: &str,
        part: Range<usize>,
    ) -> Diagnostic {
        match self.text[span.clone()].find(value).map(|at| span.start + at) {
            Some(start) => self.locate(error, start + part.start..start + part.end),
            // The file has it with escapes.
            None => self.locate(error.showing(value, part, ""), span),
        }
    }

    pub(super) fn mistake(&self, message: impl Into<String>, span: Range<usize>) -> Diagnostic {
        self.locate(Diagnostic::new(code::MALFORMED, message), span)
    }

    pub(super) fn allow_keys(&self, table: &DeTable<'_>, known: &[&str]) -> Result<()> {
        let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let name = key.get_ref().as_ref();
        let help = match did_you_mean(name, known.iter().copied()) {
            Some(help) => help,
            None if super::file::KEYS.contains(&name) => {
                format!("`{name}` belongs at the top, above the first `[table]`")
            }
            None => format!("the keys here are `{}`", known.join("`, `")),
        };
        Err(self.mistake(format!("unknown key `{name}`"), key.span()).help(help))
    }

    pub(super) fn table<'v, 'a>(&self, item: &'v Item<'a>, example: &str) -> Result<&'v DeTable<'a>> {
        (item.get_ref().as_table()).ok_or_else(|| {
            self.mistake("expected a table", item.span()).help(format!("write it as in `{example}`"))
        })
    }

    pub(super) fn read<T: DeserializeOwned>(&self, item: &Item<'_>, expected: &str) -> Result<T> {
        T::deserialize(item.clone().into_deserializer()).map_err(|_| {
            let help = match item.get_ref() {
                DeValue::String(_) => "take the quotes away",
                _ => "`regraft explain inference` prints a file to compare with",
            };
            self.mistake(format!("expected {expected}"), item.span()).help(help)
        })
    }

    pub(super) fn string(self: &Arc<Self>, item: &Item<'_>) -> Result<Stated> {
        let value = item.get_ref().as_str().filter(|text| !text.trim().is_empty());
        let value = value.ok_or_else(|| {
            self.mistake("expected a string", item.span()).help("write it in quotes, and not empty")
        })?;
        Ok(Stated { value: value.into(), place: Some((self.clone(), item.span())) })
    }

    /// One string or a list of them; none if the key is absent.
    pub(super) fn strings(self: &Arc<Self>, table: &DeTable<'_>, key: &str) -> Result<Vec<Stated>> {
        let Some(item) = table.get(key) else { return Ok(Vec::new()) };
        let items = item.get_ref().as_array().map_or(std::slice::from_ref(item), |items| items);
        items.iter().map(|item| self.string(item)).collect()
    }
}
