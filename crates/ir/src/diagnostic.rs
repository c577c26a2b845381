use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Name;

/// A result whose error is fit to show to a user.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// An error for a user: what is wrong, where, and what to do next.
///
/// Each location is kept from the first call that sets it, so outer layers can add what inner ones lack.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Default, PartialEq, Eq)]
struct Parts {
    code: u16,
    message: String,
    file: Option<PathBuf>,
    /// Line and column, from 1.
    position: Option<(usize, usize)>,
    function: Option<Name>,
    node: Option<Name>,
    excerpt: Option<Excerpt>,
    notes: Vec<String>,
    helps: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
struct Excerpt {
    before: String,
    marked: String,
    after: String,
    label: String,
}

crate::wire_struct!(Parts { code, message, file, position, function, node, excerpt, notes, helps });
crate::wire_struct!(Excerpt { before, marked, after, label });
crate::wire_struct!(Diagnostic(parts));

/// How many characters are shown on each side of a mark, and within it.
const EXCERPT_WIDTH: usize = 72;

impl Diagnostic {
    /// An error with a stable `code`, shown as `RG0204`.
    pub fn new(code: u16, message: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(Parts { code, message: message.into(), ..Parts::default() }))
    }

    /// Names the file.
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Diagnostic {
        self.0.file.get_or_insert_with(|| path.as_ref().into());
        self
    }

    /// Names the function whose body holds the node.
    pub fn in_function(mut self, name: impl Into<Name>) -> Diagnostic {
        self.0.function.get_or_insert_with(|| name.into());
        self
    }

    /// Names the node.
    pub fn at_node(mut self, name: impl Into<Name>) -> Diagnostic {
        self.0.node.get_or_insert_with(|| name.into());
        self
    }

    /// Points at the bytes `span` of a file's whole `text`, with their line and column.
    pub fn at_span(mut self, text: &str, span: Range<usize>, label: impl Into<String>) -> Diagnostic {
        let before = &text[..text.floor_char_boundary(span.start)];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        self.0.position.get_or_insert((before.matches('\n').count() + 1, column));
        self.showing(text, span, label)
    }

    /// Shows the line of `text` that holds the bytes `span`, and marks them.
    pub fn showing(mut self, text: &str, span: Range<usize>, label: impl Into<String>) -> Diagnostic {
        let start = text.floor_char_boundary(span.start);
        let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |at| start + at);
        let end = text.floor_char_boundary(span.end).clamp(start, line_end);
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        self.0.excerpt.get_or_insert_with(|| Excerpt {
            before: shortened(before.trim_start().chars().rev()).chars().rev().collect(),
            marked: shortened(text[start..end].chars()),
            after: shortened(text[end..line_end].chars()),
            label: label.into(),
        });
        self
    }

    /// Adds a fact that explains the error.
    pub fn note(mut self, note: impl Into<String>) -> Diagnostic {
        self.0.notes.push(note.into());
        self
    }

    /// Adds a next step, unless it is already there.
    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        let help = help.into();
        if !self.0.helps.contains(&help) {
            self.0.helps.push(help);
        }
        self
    }

    /// Adds a next step if there is one, such as [`did_you_mean`](crate::did_you_mean)'s.
    pub fn maybe_help(mut self, help: Option<String>) -> Diagnostic {
        self.0.helps.extend(help);
        self
    }

    /// The stable number of this kind of error.
    pub fn code(&self) -> u16 {
        self.0.code
    }

    /// The first line, without its code.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The node that it names.
    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    /// The function whose body holds that node, unless the main graph does.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    fn location(&self) -> Vec<String> {
        let Parts { file, position, function, node, .. } = &*self.0;
        let file = match (file, position) {
            (Some(file), Some((line, column))) => Some(format!("{}:{line}:{column}", file.display())),
            (Some(file), None) => Some(file.display().to_string()),
            (None, position) => position.map(|(line, column)| format!("line {line}, column {column}")),
        };
        let function = function.as_ref().map(|name| format!("function `{name}`"));
        [file, function, node.as_ref().map(|name| format!("node `{name}`"))].into_iter().flatten().collect()
    }
}

fn shortened(mut chars: impl Iterator<Item = char>) -> String {
    let mut text: String =
        chars.by_ref().take(EXCERPT_WIDTH).map(|c| if c == '\t' { ' ' } else { c }).collect();
    text.extend(chars.next().map(|_| '…'));
    text
}

/// The text with its control characters escaped. Names come from files, and must not drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        // Those that change the direction of writing could make one name look like another.
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[RG{:04}]: {}", self.0.code, printable(&self.0.message))?;
        let location = self.location();
        if !location.is_empty() {
            write!(f, "\n  --> {}", printable(&location.join(", ")))?;
        }
        if let Some(excerpt) = &self.0.excerpt {
            let [before, marked, after, label] =
                [&excerpt.before, &excerpt.marked, &excerpt.after, &excerpt.label]
                    .map(|text| printable(text));
            let carets = " ".repeat(before.chars().count()) + &"^".repeat(marked.chars().count().max(1));
            write!(
                f,
                "\n   |\n   | {before}{marked}{after}\n   | {}\n   |",
                format!("{carets} {label}").trim_end()
            )?;
        }
        for (kind, texts) in [("note", &self.0.notes), ("help", &self.0.helps)] {
            for text in texts {
                let lines: Vec<_> = text.lines().map(printable).collect();
                write!(f, "\n   = {kind}: {}", lines.join("\n           "))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_place_excerpt_and_next_step_without_control_characters() {
        let error = Diagnostic::new(204, "cannot narrow `a\x1b[2J`")
            .at_span("first\r\n  value = 5000000000\r\n", 17..27, "too large")
            .at_node("inner")
            .at_node("outer")
            .in_file("model.rg")
            .help("keep it");
        insta::assert_snapshot!(error, @r"
        error[RG0204]: cannot narrow `a\u{1b}[2J`
          --> model.rg:2:11, node `inner`
           |
           | value = 5000000000
           |         ^^^^^^^^^^ too large
           |
           = help: keep it
        ");
    }
}
