//! The comments in which a fixture says what to do.

use regraft_ir::{Name, did_you_mean};

use crate::Verdict;

const SINGLE: [&str; 10] = [
    "run",
    "pipeline",
    "target",
    "model",
    "inputs",
    "outputs",
    "checkpoint",
    "tolerance",
    "unchecked",
    "unstable",
];
const REPEATED: [&str; 4] = ["skipped", "kept", "feed", "saved"];

struct Directive<'a> {
    key: &'a str,
    text: &'a str,
    /// The node on the next line that is not a comment.
    node: Option<&'a str>,
}

pub(crate) struct Directives<'a>(Vec<Directive<'a>>);

impl<'a> Directives<'a> {
    pub(crate) fn parse(source: &'a str) -> Verdict<Directives<'a>> {
        let (mut found, mut lines) = (Directives(Vec::new()), source.lines().map(str::trim));
        let keys = || SINGLE.into_iter().chain(REPEATED);
        while let Some(line) = lines.next() {
            let Some((key, text)) = line.strip_prefix("//").and_then(|comment| comment.split_once(':'))
            else {
                continue;
            };
            let (key, text) = (key.trim(), text.trim());
            if !keys().any(|known| known == key) {
                // A misspelt directive would otherwise check nothing.
                let is_word = key.bytes().all(|byte| byte.is_ascii_lowercase());
                match did_you_mean(key, keys()).filter(|_| is_word) {
                    Some(help) => return Err(format!("`// {key}:` means nothing; {help}")),
                    None => continue,
                }
            }
            if text.is_empty() {
                return Err(format!("`// {key}:` needs something after it"));
            }
            if SINGLE.contains(&key) && found.one(key).is_some() {
                return Err(format!("there are two `// {key}:` lines"));
            }
            let next = lines.clone().find(|line| !line.starts_with("//"));
            let node = next
                .and_then(|line| Some(line.strip_prefix('%')?.split_once('=')?.0.trim().trim_matches('"')));
            found.0.push(Directive { key, text, node });
        }
        Ok(found)
    }

    pub(crate) fn all(&self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |directive| directive.key == key).map(|directive| directive.text)
    }

    pub(crate) fn one(&self, key: &str) -> Option<&'a str> {
        self.all(key).next()
    }

    pub(crate) fn names(&self, key: &str) -> Vec<String> {
        self.all(key).flat_map(|list| list.split(',')).map(|name| name.trim().into()).collect()
    }

    /// Each directive's node and words. The node is named first, as `%name`, or else is on the next line.
    pub(crate) fn about_nodes(&self, key: &str) -> Verdict<Vec<(Name, String)>> {
        let about = |Directive { text, node, .. }: &Directive<'_>| {
            let named = text.strip_prefix('%').map(|rest| rest.split_once(' ').unwrap_or((rest, "")));
            let (node, words) = named.or(node.map(|node| (node, *text))).ok_or_else(|| {
                format!("`// {key}:` must come just before a node, or begin with `%` and a node's name")
            })?;
            Ok((node.into(), words.trim().into()))
        };
        self.0.iter().filter(|directive| directive.key == key).map(about).collect()
    }
}

/// Whether a fixture requires that some node be left alone, with `// skipped:` or `// kept:`.
pub fn has_near_miss(fixture: &str) -> bool {
    Directives::parse(fixture).is_ok_and(|found| found.one("skipped").or(found.one("kept")).is_some())
}
