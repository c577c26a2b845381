use std::path::PathBuf;

use regraft_data::{Description, Stored};
use regraft_ir::{Result, printable};
use serde_json::json;

use super::Choice;
use crate::cli::show;

/// How many files or labels are listed.
const SHOWN: usize = 8;

/// Show a pipeline's steps, element types, files and seeds, or a dataset's splits and info.
#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(value_name = "PIPELINE")]
    path: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let Some(stored) = self.choice.stored(&self.path)? else {
            let description = self.choice.pipeline(&self.path)?.describe();
            return Ok(if self.json { show::json(&description) } else { steps(&description) });
        };
        let first = stored.splits().first().map(|split| split.name.as_str());
        let element = stored.pipeline(self.choice.split.as_deref().or(first))?.structure().to_string();
        let splits = Vec::from_iter(
            stored
                .splits()
                .iter()
                .filter(|split| self.choice.split.as_ref().is_none_or(|name| *name == split.name)),
        );
        let info = stored.info();
        if self.json {
            return Ok(show::json(&json!({
                "layout": stored.layout(), "name": info.name, "version": info.version, "description": info.description,
                "citation": info.citation, "supervised_keys": info.supervised_keys, "label_names": info.label_names,
                "element": element, "splits": splits,
            })));
        }
        let rows = splits
            .iter()
            .map(|split| [split.name.clone(), format!("{} elements", split.count), some_of(&split.files, 2)]);
        Ok(dataset(&stored, element) + "splits:\n" + &show::table(rows))
    }
}

fn some_of(items: &[String], most: usize) -> String {
    let more = items.len().checked_sub(most + 1).map(|more| format!(" and {} more", more + 1));
    items[..items.len().min(most)].join(", ") + &more.unwrap_or_default()
}

/// A line for each label that has a text.
fn labelled(lines: impl IntoIterator<Item = (String, String)>) -> String {
    let line = |(label, text): (String, String)| {
        format!(
            "{}: {}\n",
            printable(&label),
            Vec::from_iter(text.trim().lines().map(printable)).join("\n  ")
        )
    };
    lines.into_iter().filter(|(_, text)| !text.is_empty()).map(line).collect()
}

fn dataset(stored: &Stored, element: String) -> String {
    let info = stored.info();
    let lines = [
        ("dataset", format!("{} {}", info.name, info.version).trim().into()),
        ("layout", json!(stored.layout()).as_str().unwrap_or_default().into()),
        ("description", info.description.clone()),
        ("citation", info.citation.clone()),
        ("element", element),
        ("supervised keys", info.supervised_keys.join(", ")),
    ];
    let labels =
        info.label_names.iter().map(|(key, names)| (format!("classes of {key}"), some_of(names, SHOWN)));
    labelled(lines.map(|(label, text)| (label.into(), text)).into_iter().chain(labels))
}

fn steps(description: &Description) -> String {
    let steps = &description.steps;
    let rows = steps.iter().enumerate().map(|(at, step)| {
        let before = steps[..at]
            .iter()
            .rposition(|other| other.depth <= step.depth)
            .filter(|&other| steps[other].depth == step.depth);
        let inputs = step
            .inputs
            .iter()
            .filter(|_| step.inputs != Vec::from_iter(before))
            .map(|input| format!("#{}", input + 1));
        let seeds = step
            .seeds
            .iter()
            .map(|&[a, b]| if (a, b) == (0, 0) { "unseeded".into() } else { format!("seeds={a},{b}") });
        let settings = Vec::from_iter(inputs.chain(step.settings.iter().cloned()).chain(seeds)).join(" ");
        [format!("#{}", at + 1), "  ".repeat(step.depth) + &step.kind, settings, step.element.clone()]
    });
    let computed = description.computed_files.iter().map(|node| format!("those that `{node}` gives"));
    let files = Vec::from_iter(
        [some_of(&description.files, SHOWN)].into_iter().filter(|files| !files.is_empty()).chain(computed),
    );
    let lines = [
        ("element", description.element.clone()),
        ("elements in an epoch", description.count.to_string()),
        ("files", if files.is_empty() { "none".into() } else { files.join("; ") }),
        ("root", description.root.clone()),
        ("embedded data", show::bytes(description.embedded_bytes as u64)),
    ];
    let warnings = description.notices.iter().map(|warning| ("note", warning.clone()));
    format!(
        "steps:\n{}{}",
        show::table(rows),
        labelled(lines.into_iter().chain(warnings).map(|(label, text)| (label.into(), text)))
    )
}
