use std::fmt;

/// A pass's documentation. Derive it: the doc comments of the struct and its fields are the text.
pub trait Describe {
    /// Markdown whose first paragraph is a summary.
    const MANUAL: &'static str;
    /// Each option's name, the kind of its value, and what it does.
    const OPTIONS: &'static [(&'static str, &'static str, &'static str)];
}

/// What a pass does, and the options that it takes. It displays as Markdown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manual {
    /// Markdown whose first paragraph is a summary.
    pub text: String,
    /// Any other option is refused, unless one is named `*`: `#[serde(flatten, rename = "*")]` on a map.
    pub options: Vec<OptionManual>,
}

/// One option of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OptionManual {
    /// Its name in a pipeline.
    pub name: String,
    /// The kind of its value, such as "list of strings".
    pub kind: String,
    /// What it does.
    pub text: String,
}

impl Manual {
    pub(crate) fn of<T: Describe>() -> Manual {
        let options = T::OPTIONS.iter().map(|&(name, kind, text)| OptionManual {
            name: name.into(),
            kind: kind.into(),
            text: text.replace('\n', " "),
        });
        Manual { text: T::MANUAL.into(), options: options.collect() }
    }

    /// The first paragraph, on one line.
    pub fn summary(&self) -> String {
        self.text.split("\n\n").next().unwrap_or_default().replace('\n', " ")
    }
}

impl fmt::Display for Manual {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        if !self.options.is_empty() {
            f.write_str("\n\nOptions:\n")?;
        }
        self.options
            .iter()
            .try_for_each(|OptionManual { name, kind, text }| write!(f, "\n- `{name}` ({kind}): {text}"))
    }
}
